"""A table of orders that a [process] section watches, and a reconciler that acts when asked."""

import pytest

from e2e.support.inbox import Inbox
from e2e.support.orders import ORDERS, Orders
from e2e.support.outbox import Outbox
from e2e.support.traces import Operator


@pytest.fixture
def app(app):
    app.db.execute(ORDERS)
    app.lockstep.configure(
        {
            "outbox": {"backoff": "50ms", "backoff_max": "200ms", "interval": "200ms"},
            "reconciler": {"interval": "1h", "grace": "0s"},
        }
    )
    return app


@pytest.fixture
def outbox(app):
    return Outbox(app.db)


@pytest.fixture
def inbox(app):
    return Inbox(app.lockstep, app.db)


@pytest.fixture
def orders(app):
    return Orders(app)


@pytest.fixture
def operator(app):
    return Operator(app.lockstep, app.db)
