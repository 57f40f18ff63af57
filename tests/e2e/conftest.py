"""End-to-end tests of the Lockstep that is installed under $LOCKSTEP_PREFIX.

The first pytest process starts one cluster and one engine for all of its workers, and one of each
broker if brokers/ is to run. Each test has a database, job types, a proxy and a daemon of its own,
so that any two can run side by side.

On Camunda 8, each test has a stand-in of its own. With $LOCKSTEP_CAMUNDA8_URL it uses that cluster
instead, and the tests that ask for `stand_in` by name are left out.
"""

import os
import re
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import pytest

pytest.register_assert_rewrite("e2e.support")

from camunda8 import Client as Camunda8Client
from camunda8 import StandIn
from e2e.support.application import Application, Gate
from e2e.support.databases import OWNER, add_role, copy_template, prepare
from e2e.support.traffic import EngineProxy
from harness import BUILD
from harness.camunda7 import Camunda7, Client
from harness.kafka import Kafka
from harness.models import Process
from harness.pgbouncer import pgbouncer
from harness.postgres import Database, Postgres
from harness.rabbitmq import RabbitMQ

PREFIX = Path(os.environ.get("LOCKSTEP_PREFIX", BUILD / "test/install")).resolve()
CAMUNDA8_URL = os.environ.get("LOCKSTEP_CAMUNDA8_URL")
SERVERS = pytest.StashKey[dict]()


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: starts first, so that short tests fill in around it")
    config.addinivalue_line("markers", "bulky: a test of limits that a full run does not sanitize")
    config.addinivalue_line("markers", "private_cluster: may stop or reconfigure PostgreSQL")
    config.addinivalue_line("markers", "private_broker: may kill Kafka or RabbitMQ")


def second_dialects(items):
    """Of each test that runs on both dialects, the run on one; which, its name decides."""
    runs = {}
    for item in items:
        runs.setdefault(re.sub(r"camunda[78](?=[^\[]*]$)", "", item.nodeid), []).append(item)
    return [both[zlib.crc32(name.encode()) % 2] for name, both in runs.items() if len(both) == 2]


def pytest_collection_modifyitems(config, items):
    left_out = {item for item in items if CAMUNDA8_URL and "stand_in" in item.fixturenames}
    share = os.environ.get("LOCKSTEP_SHARE")
    if share == "sanitized":
        left_out.update(second_dialects(items))
        left_out.update(item for item in items if item.get_closest_marker("bulky"))
    elif share == "plain":  # A sanitizer's own memory would not fit under the limits' caps.
        capped = {item for item in items if item.path.parent.name == "limits"}
        left_out.update(set(items) - set(second_dialects(items)) - capped)
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def wants_brokers(config):
    folder = Path(__file__).with_name("brokers")
    paths = (Path(argument.partition("::")[0]).resolve() for argument in config.args)
    return any(folder.is_relative_to(path) or path.is_relative_to(folder) for path in paths)


def shared_servers(config):
    """The servers' addresses: a worker is told them, and the first process starts them."""
    if hasattr(config, "workerinput"):
        return config.workerinput["servers"]
    if SERVERS not in config.stash:
        running = ExitStack()
        config.add_cleanup(running.close)
        cluster = running.enter_context(Postgres())
        prepare(cluster.admin, PREFIX)
        engine = Camunda7()
        brokers = {"kafka": Kafka(), "amqp": RabbitMQ()} if wants_brokers(config) else {}
        with ThreadPoolExecutor() as starting:
            list(starting.map(running.enter_context, [engine, *brokers.values()]))
        config.stash[SERVERS] = {
            "postgres": cluster.port,
            "camunda7": engine.url,
            "camunda7_secured": engine.secured_url,
            **{kind: asdict(broker.address) for kind, broker in brokers.items()},
        }
    return config.stash[SERVERS]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = shared_servers(node.config)


@pytest.fixture(scope="session")
def servers(pytestconfig):
    return shared_servers(pytestconfig)


@pytest.fixture(scope="session")
def prefix():
    return PREFIX


@pytest.fixture
def camunda7(servers):
    return Client(servers["camunda7"])


@pytest.fixture
def stand_in(request):
    """Parametrise it indirectly with a dict of StandIn's options."""
    with StandIn(search_lag=0, **getattr(request, "param", {})) as server:
        yield server


@pytest.fixture
def camunda8(request):
    return Camunda8Client(CAMUNDA8_URL or request.getfixturevalue("stand_in").url)


@pytest.fixture
def dialect():
    """Names the fixture that provides the engine. The tests in jobs/ run on every dialect."""
    return "camunda7"


@pytest.fixture
def engine(request, dialect):
    return request.getfixturevalue(dialect)


@pytest.fixture
def proxy(engine):
    with EngineProxy(engine) as proxy:
        yield proxy


@pytest.fixture
def cluster(request):
    assert request.node.get_closest_marker("private_cluster"), "the shared cluster is not yours"
    with Postgres() as cluster:
        prepare(cluster.admin, PREFIX)
        yield cluster


@pytest.fixture
def admin(request, servers):
    """The superuser of the cluster that holds the test's database."""
    if request.node.get_closest_marker("private_cluster"):
        return request.getfixturevalue("cluster").admin
    return Database(servers["postgres"])


@pytest.fixture
def unique():
    """A word that keeps this test's names apart from all others on the shared servers."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def db(request, admin, unique):
    """A migrated database that holds support/shop.sql, as its owner, who is no superuser."""
    yield copy_template(admin, unique)
    if not request.node.get_closest_marker("private_cluster"):
        admin.execute(f"drop database {unique} with (force)")


@pytest.fixture
def blank_db(admin, unique):
    """A database that Lockstep has never seen."""
    yield admin.create_database(f"{unique}_blank", OWNER)
    admin.execute(f"drop database {unique}_blank with (force)")


@pytest.fixture
def app(db, engine, proxy, unique):
    with Application(PREFIX, db, engine, proxy, unique) as app:
        yield app


@pytest.fixture
def lockstep(app):
    return app.lockstep


@pytest.fixture
def gate(app):
    """Closed at first. It depends on `app` so that it opens before the daemon has to drain."""
    with Gate(app.db) as gate:
        yield gate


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
