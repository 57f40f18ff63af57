"""A reconciler that passes ten times a second, with a grace of 300 ms."""

import pytest

from e2e.support.outbox import Outbox
from e2e.support.reconciler import Reconciler


@pytest.fixture
def app(accounts, app):
    app.lockstep.configure(
        {
            "database": {"conninfo": accounts[0].conninfo},
            "outbox": {"backoff": "50ms", "interval": "200ms"},
        }
    )
    return app


@pytest.fixture
def reconciler(app):
    return Reconciler(app)


@pytest.fixture
def outbox(app):
    return Outbox(app.db)
