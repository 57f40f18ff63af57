"""A test runs on both brokers unless it says otherwise, on topics and queues of its own."""

from pathlib import Path

import pytest

from e2e.support.brokers import SHORT_SESSIONS, Loop
from e2e.support.inbox import Inbox
from e2e.support.outbox import Outbox
from harness.broker import Address
from harness.kafka import Kafka, Topic
from harness.rabbitmq import Queue, RabbitMQ

HANDLERS = Path(__file__).parents[1] / "support/inbox.sql"


@pytest.fixture(params=["kafka", "amqp"])
def kind(request):
    return request.param


@pytest.fixture
def broker(request, kind):
    assert request.node.get_closest_marker("private_broker"), "the shared broker is not yours"
    with Kafka() if kind == "kafka" else RabbitMQ() as broker:
        yield broker


@pytest.fixture
def address(request, kind, servers):
    if request.node.get_closest_marker("private_broker"):
        return request.getfixturevalue("broker").address
    return Address(**servers[kind])


@pytest.fixture
def app(address, app):
    """It depends on `address` so that a private broker outlives the daemon."""
    app.db.execute(HANDLERS.read_text())
    delays = {"backoff": "50ms", "backoff_max": "500ms", "interval": "200ms"}
    app.lockstep.configure({"outbox": delays})
    return app


@pytest.fixture
def mailbox(address, kind, unique):
    """Makes a topic or a queue, whose name is this test's `unique`, a dot and `word`."""

    def mailbox(word, *, create=True, **options):
        made = (Topic if kind == "kafka" else Queue)(address, f"{unique}.{word}", **options)
        if create:
            made.create()
        return made

    return mailbox


@pytest.fixture
def outbox(app):
    return Outbox(app.db)


@pytest.fixture
def inbox(app):
    inbox = Inbox(app.lockstep, app.db)
    del app.lockstep.sections["inbox"]  # A broker's source needs none.
    return inbox


@pytest.fixture
def add_source(inbox, kind):
    """Adds the source `orders` on a mailbox. It reads what `support.brokers.event` makes."""

    def add_source(mailbox, sql="note_event", *, name="orders", **settings):
        usual = {"auth": None, "event_id": "/id"} | (SHORT_SESSIONS if kind == "kafka" else {})
        inbox.add_source(sql, name=name, **mailbox.as_source | usual | settings)
        return mailbox

    return add_source


@pytest.fixture
def add_destination(lockstep):
    def add_destination(mailbox, name="events", **settings):
        lockstep.configure({f"destination {name}": mailbox.as_destination | settings})
        return mailbox

    return add_destination


@pytest.fixture
def orders(add_source, mailbox):
    return add_source(mailbox("orders"))


@pytest.fixture
def events(add_destination, mailbox):
    return add_destination(mailbox("events"))


@pytest.fixture
def dead_letters(add_destination, mailbox):
    return add_destination(mailbox("dlq"), "dlq")


@pytest.fixture
def loop(add_destination, add_source, app, dead_letters, mailbox):
    results = add_source(
        mailbox("results"),
        None,
        name="results",
        results="yes",
        dead_letter="dlq",
        event_id=None,
        business_id=None,
    )
    return Loop(app, add_destination(mailbox("jobs"), "jobs"), results, dead_letters)
