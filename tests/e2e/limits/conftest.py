"""Whatever a test here sends, no child may die of it or grow beyond a cap."""

import re
from pathlib import Path

import pytest

from e2e.support.inbox import Inbox
from harness.lockstep import read_proc

MOST_KIB = 400 * 1024
HANDLERS = Path(__file__).parents[1] / "support/inbox.sql"


@pytest.fixture
def app(app):
    yield app
    if not app.lockstep.running:
        return
    assert app.lockstep.events("child_exited") == []
    for child in app.lockstep.status()["children"]:
        if "libasan" not in read_proc(child["pid"], "maps"):  # It holds on to what is freed.
            peak = re.search(r"VmHWM:\s*(\d+)", read_proc(child["pid"], "status"))
            assert int(peak[1]) < MOST_KIB, child["role"]


@pytest.fixture
def inbox(app):
    app.db.execute(HANDLERS.read_text())
    inbox = Inbox(app.lockstep, app.db)
    inbox.add_source()
    inbox.add_command()
    return inbox
