"""Behind PgBouncer in transaction mode, each transaction may meet another server connection."""

import pytest

from e2e.support.application import function
from harness.pgbouncer import pgbouncer


@pytest.fixture
def pooled(db):
    with pgbouncer(db, server_connections=3) as pooled:
        yield pooled


@pytest.mark.parametrize("group_commit", ["no", "yes"])
def test_jobs_of_several_types_succeed_and_fail_as_usual(pooled, app, lockstep, group_commit):
    lockstep.configure(
        {
            "database": {"conninfo": pooled.conninfo, "pool": 6},
            "jobs": {"group_commit": group_commit},
        }
    )
    work = app.add()
    double = app.add(
        "create function double(n int, out twice int) language sql as 'select 2 * n'", name="double"
    )
    broken = app.add(function("raise 'no';"), name="broken", retries=2)
    work.start_many(40)
    doubling = [double.start({"n": n}) for n in range(10)]
    broken.start()

    lockstep.start()

    work.assert_done_once(40)
    assert [double.result(each)["twice"] for each in doubling] == list(range(0, 20, 2))
    assert "P0001" in broken.wait_for_incident().message
    assert broken.failures() == [1, 0]
    double.assert_nothing_spent()


def test_commands_work_through_the_pooler(pooled, app, lockstep):
    lockstep.configure({"database": {"conninfo": pooled.conninfo}})
    work = app.add()

    lockstep.ctl("migrate")
    lockstep.ctl("check")

    assert lockstep.ctl_json("try", work.type, "{}")["outcome"] == "complete"
