"""An outbox with short delays, and one http destination, `hooks`."""

import itertools

import pytest

from e2e.support.databases import add_role
from e2e.support.outbox import Outbox
from e2e.support.receiver import Receiver
from harness.models import Process
from harness.pgbouncer import pgbouncer
from harness.proxy import Proxy


@pytest.fixture
def route():
    """How the daemon and the application reach the database; `by_both_routes` varies it."""
    return "direct"


@pytest.fixture
def accounts(route, admin, db, unique):
    """The daemon's and the application's: the owner's, or roles of their own behind PgBouncer."""
    if route == "direct":
        yield db, db
        return
    worker = add_role(admin, db, f"{unique}_worker")
    caller = add_role(admin, db, f"{unique}_caller", member_of="lockstep_app")
    db.execute(f"grant all on effects, attempts to {worker.user}")
    db.execute("select lockstep.grant_worker(%s)", worker.user)
    with pgbouncer(worker, 4) as pooled_worker, pgbouncer(caller, 4) as pooled_caller:
        yield pooled_worker, pooled_caller


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def hooks(receiver):
    """The proxy in front of the receiver."""
    with Proxy(receiver.url) as proxy:
        yield proxy


@pytest.fixture
def app(accounts, hooks, app):
    app.lockstep.configure(
        {
            "database": {"conninfo": accounts[0].conninfo},
            "engine": {"settle": "1s"},
            "outbox": {"backoff": "50ms", "backoff_max": "500ms", "interval": "200ms"},
            "destination hooks": {"type": "http", "url": hooks.url},
        }
    )
    yield app
    hooks.heal()


@pytest.fixture
def outbox(app, accounts):
    return Outbox(app.db, accounts[1])


@pytest.fixture
def order(app):
    """A business id that no other test uses on the shared engine."""
    return app.name("order")


@pytest.fixture
def deploy(app):
    """Deploys steps as a process of this test's own, and returns its key."""

    def deploy(*steps, name="process", tenant=None, **options):
        app.engine.deploy(Process(app.name(name), steps, **options), tenant)
        return app.name(name)

    return deploy


@pytest.fixture
def catch_up(outbox):
    """Returns once the outbox has dealt with events that are younger than all before the call."""
    keys = (f"marker-{number}" for number in itertools.count())

    def catch_up():
        for key in itertools.islice(keys, 2):
            outbox.wait_for(outbox.publish("hooks", "marker", key), "delivered")

    return catch_up


@pytest.fixture
def paid(app):
    return app.name("paid")


@pytest.fixture
def launch(engine, order):
    """Starts an instance that both engines correlate by `order`."""
    return lambda process: engine.start(process, {"key": order}, business_key=order)


@pytest.fixture
def sent(dialect):
    """The status of a message that has found its receiver, as far as its sender can tell."""
    return "delivered" if dialect == "camunda7" else "accepted"
