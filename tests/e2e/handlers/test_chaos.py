"""Lockstep, the service and the programs are killed in turn, and completions are lost."""

import contextlib
import itertools
import os
import signal
import time

import pytest

from e2e.handlers.kinds import programs, relay_to
from e2e.support.application import function
from e2e.support.connectors import Service, completed, route
from e2e.support.traffic import every
from harness.models import Parallel, Task
from harness.processes import children_of
from harness.proxy import drop

BATCH = 4
KINDS = ["http", "exec", "dispatch"]

# Every call has a number of its own, so the engine shows whose result it was given.
APPLY = function(
    """
    update effects set note = p_call where job_id = job.job_id;
    perform pg_sleep(0.02);
    return lockstep.complete(jsonb_build_object(job.element, p_call));
    """,
    arguments="p_call integer",
    returns="lockstep.outcome",
)


def one_of_each(job):
    return [Parallel([[Task(job, headers=route("by", kind))] for kind in KINDS])]


@pytest.fixture
def kind():
    return "dispatch"


@pytest.mark.slow
def test_every_job_ends_once_and_is_applied_once_whatever_is_killed(
    app, db, engine, handler, lockstep, proxy, service
):
    calls = itertools.count()

    def answer(job):
        time.sleep(0.05)
        return completed(job, call=next(calls))

    def crash_service():
        called.stop()
        called.start_again()

    def crash_programs():
        for program in set(programs(piped)) & set(children_of(lockstep.child("executor"))):
            with contextlib.suppress(ProcessLookupError):
                os.kill(program, signal.SIGKILL)

    def crash_host():
        lockstep.kill()
        lockstep.start()

    disasters = [
        lambda: lockstep.kill_child("executor"),
        crash_programs,
        lambda: lockstep.kill_child("poller"),
        crash_service,
        crash_host,
        lambda: lockstep.kill_child("outbox"),
        lambda: lockstep.ctl("reload"),
        lambda: lockstep.kill_child("inbox"),
        lambda: lockstep.kill_child("executor"),
    ]
    with Service() as called, Service() as piped:
        for each in (service, called, piped):
            each.script(answer)
        ways = {
            "http": {"http": called.url},
            "exec": {"exec": relay_to(piped)},
            "dispatch": handler,
        }
        apply = app.define(APPLY)
        lockstep.configure({f"handler by/{k}": ways[k] | {"apply": apply} for k in KINDS})
        lockstep.configure({"destination runtime": {"timeout": "2s"}})
        lost = [
            proxy.on_request(every(11, proxy.complete), drop, times=None),
            proxy.on_reply(every(7, proxy.complete), drop, times=None),
        ]
        # No deadline may come to the rescue of a job that was forgotten.
        work = app.serve(None, lock="2s", timeout="1h", retries=2, model=one_of_each)

        # Each disaster meets a fresh batch, so that it cannot come after the work is done.
        instances = []
        for disaster in disasters:
            goal = len(piped.requests) + 1
            instances += work.start_many(BATCH)
            piped.wait_for(goal)
            disaster()

        work.wait_until_finished(len(instances), timeout=90)

    jobs = len(KINDS) * len(instances)
    assert all(len(rule.hits) >= 5 for rule in lost)
    assert db.rows("select count(*), count(distinct job_id) from effects") == [(jobs, jobs)]
    reported = [call for instance in instances for call in engine.variables(instance).values()]
    assert sorted(reported) == db.column("select note::int from effects order by 1")
    # Only the jobs of the killed programs may have paid.
    paid = set(db.column("select job_id from lockstep.job_failures"))
    assert paid <= {job["taskId"] for job in piped.jobs()}
    assert len(work.failures()) <= 4
