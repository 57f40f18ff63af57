"""An outbox with short delays, and one http destination, `hooks`."""

import itertools

import pytest

from e2e.support.outbox import Outbox
from e2e.support.receiver import Receiver
from harness.proxy import Proxy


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
def catch_up(outbox):
    """Returns once the outbox has dealt with events that are younger than all before the call."""
    keys = (f"marker-{number}" for number in itertools.count())

    def catch_up():
        for key in itertools.islice(keys, 2):
            outbox.wait_for(outbox.publish("hooks", "marker", key), "delivered")

    return catch_up
