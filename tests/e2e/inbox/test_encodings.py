"""A database that is not in UTF-8 cannot hold every id. The others of a batch pay nothing."""

from dataclasses import replace

import pytest

from e2e.support.databases import OWNER, furnish

# EUC_JP has one code for the two.
BROKEN_BAR, WIDE_BROKEN_BAR = "\u00a6", "\uffe4"


@pytest.fixture
def db(admin, prefix, unique):
    admin.execute(
        f"create database {unique} owner {OWNER} template template0 encoding EUC_JP locale 'C'"
    )
    db = replace(admin, name=unique, user=OWNER)
    furnish(db, prefix)
    yield db
    admin.execute(f"drop database {unique} with (force)")


def test_each_event_of_a_refused_batch_gets_its_own_answer(gate, inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    inbox.hold_commits()

    def post_together(*ids):
        first = inbox.send("POST", "/events/payments", {"id": f"before-{len(ids)}"})
        gate.wait_for()
        calls = [inbox.send("POST", "/events/payments", {"id": each}) for each in ids]
        assert inbox.send("GET", "/").reply().status == 404  # So those have been read.
        gate.open()
        assert first.reply().status == 202
        return sorted(call.reply().status for call in calls)

    assert post_together(BROKEN_BAR, WIDE_BROKEN_BAR, "e1") == [200, 202, 202]
    gate.close()
    assert post_together("\N{SLIGHTLY SMILING FACE}", "e2") == [202, 422]

    inbox.wait_for_all(5)
