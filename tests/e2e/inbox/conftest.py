"""An inbox without sources or commands, in front of an outbox with short delays."""

from pathlib import Path

import pytest

from e2e.support.inbox import Inbox
from e2e.support.outbox import Outbox

HANDLERS = Path(__file__).parents[1] / "support/inbox.sql"


@pytest.fixture
def app(accounts, app):
    app.db.execute(HANDLERS.read_text())
    app.lockstep.configure(
        {
            "database": {"conninfo": accounts[0].conninfo},
            "outbox": {"backoff": "50ms", "backoff_max": "500ms", "interval": "200ms"},
        }
    )
    return app


@pytest.fixture
def inbox(app):
    return Inbox(app.lockstep, app.db)


@pytest.fixture
def other_host(app):
    """Starts a second host with the settings so far, and returns its inbox."""

    def other_host():
        inbox = Inbox(app.second_host(), app.db)
        inbox.lockstep.start()
        return inbox

    return other_host


@pytest.fixture
def outbox(app):
    return Outbox(app.db)


@pytest.fixture
def wizard(inbox):
    """The commands `submit`, which starts a process, and `next`, which completes a task."""
    location = "https://tasks.example.com/{element}?task={taskId}&of={instanceId}"
    inbox.add_command("start_order", wait="user_task", location=location)
    inbox.add_command("complete_step", name="next", wait="user_task")


@pytest.fixture
def submission(deploy, order):
    """Deploys steps, and returns the body that makes `submit` start them."""
    return lambda *steps: {"process": deploy(*steps), "order": order}


@pytest.fixture
def pay(order, outbox, paid):
    """Lets the order's instance pass `Receive(paid)`."""
    return lambda: outbox.send_message(paid, order)
