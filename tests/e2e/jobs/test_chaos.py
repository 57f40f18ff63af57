"""Everything at once: each process is killed and completions are lost in both directions."""

import pytest

from e2e.support.application import function
from e2e.support.traffic import every
from harness.models import Parallel, Task
from harness.proxy import drop
from harness.waiting import wait_until

INSTANCES = 100
JOBS = 4 * INSTANCES

# The result names the row that was written, so an outcome from a lost commit would show.
STEP = function(
    """
    perform pg_sleep(0.02);
    return jsonb_build_object(job.element, currval(pg_get_serial_sequence('effects', 'id')));
    """,
    returns="jsonb",
)


def four_steps(job):
    return [Task(job), Parallel([[Task(job)], [Task(job)]]), Task(job)]


@pytest.mark.slow
@pytest.mark.private_cluster
@pytest.mark.parametrize("group_commit", ["no", "yes"])
def test_every_job_takes_effect_once_whatever_is_killed(
    app, cluster, db, engine, lockstep, proxy, group_commit
):
    def crash_database():
        cluster.kill()
        cluster.start()

    def crash_host():
        lockstep.kill()
        lockstep.start()

    disasters = [
        lambda: lockstep.kill_child("executor"),
        lambda: lockstep.kill_child("poller"),
        crash_database,
        lambda: lockstep.ctl("reload"),
        crash_host,
        cluster.restart,
        lambda: lockstep.kill_child("poller"),
        crash_database,
        lambda: lockstep.kill_child("executor"),
    ]
    lost_requests = proxy.on_request(every(17, proxy.complete), drop, times=None)
    lost_replies = proxy.on_reply(every(13, proxy.complete), drop, times=None)
    work = app.add(STEP, lock="3s", retries=1, group_commit=group_commit, model=four_steps)
    lockstep.start()

    # Each disaster meets a fresh batch, so that it cannot come after the work is done.
    instances = []
    batch = INSTANCES // (len(disasters) + 1)
    for disaster in disasters:
        goal = app.effects() + 2 * batch
        instances += work.start_many(batch)
        wait_until(lambda goal=goal: app.effects() >= goal, "progress")
        disaster()
    instances += work.start_many(batch)

    work.assert_done_once(JOBS, instances=INSTANCES, timeout=120)
    assert len(lost_requests.hits) >= 20
    assert len(lost_replies.hits) >= 20
    reported = [row for instance in instances for row in engine.variables(instance).values()]
    assert sorted(reported) == db.column("select id from effects order by id")
    assert db.value("select count(*) from lockstep.processed_jobs") == JOBS
