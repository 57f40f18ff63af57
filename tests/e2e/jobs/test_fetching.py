"""Lockstep is always ready for a job, and takes no more of them than it can finish."""

import itertools

import pytest

from e2e.support.application import function, side_by_side
from harness.lockstep import ROLES
from harness.models import Task
from harness.processes import cpu_seconds, resident_bytes
from harness.proxy import hold
from harness.waiting import holds_for, wait_for_value, wait_until


def three_tasks(job):
    return [Task(job), Task(job), Task(job)]


def test_a_poll_stays_open_however_long_nothing_happens(app, lockstep, proxy):
    lockstep.configure({"engine": {"poll": "200ms"}})
    work = app.serve(model=three_tasks)

    polls = proxy.wait_for(proxy.fetch, 25)[-11:]

    gaps = sorted(after.started - before.ended for before, after in itertools.pairwise(polls))
    assert gaps[len(gaps) // 2] < 0.1
    work.start()
    work.assert_done_once(3, instances=1)


def test_new_jobs_end_the_open_poll_instead_of_waiting_for_the_next(app, lockstep, proxy):
    lockstep.configure({"engine": {"poll": "5m"}})
    work = app.serve(model=three_tasks)
    wait_until(proxy.open_fetches, "a poll")

    work.start()

    work.assert_done_once(3, instances=1)
    lockstep.kill()


def test_an_engine_that_ends_polls_at_once_causes_no_busy_loop(app, lockstep, proxy):
    lockstep.configure({"engine": {"poll": "10s"}})
    proxy.on_request(proxy.fetch, proxy.wire.answer_at_once, times=None)
    work = app.serve(model=three_tasks)
    proxy.wait_for(proxy.fetch)

    assert holds_for(3, lambda: len(proxy.seen(proxy.fetch)) < 50)

    work.start()
    work.assert_done_once(3, instances=1)


def test_an_idle_daemon_uses_next_to_no_processor_time(app, lockstep):
    lockstep.configure({"engine": {"poll": "1s"}})
    app.serve().run()
    processes = [lockstep.process.pid, *map(lockstep.child, ROLES)]
    before = sum(map(cpu_seconds, processes))

    assert holds_for(3, lambda: sum(map(cpu_seconds, processes)) - before < 0.3)


def test_a_poll_that_never_returns_is_given_up(app, lockstep, proxy):
    lockstep.configure({"engine": {"poll_grace": "1s"}})
    proxy.on_request(proxy.fetch, hold)
    work = app.serve(lock="2s")
    proxy.wait_for(proxy.fetch)

    work.run()


@pytest.mark.slow
def test_a_large_backlog_is_taken_in_small_bites(app, lockstep, proxy):
    # A queue of a few seconds would let locks run out, and the job be delivered twice.
    lockstep.environment["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    work = app.add(function("perform pg_sleep(0.2);"), lock="5s", model=side_by_side(25))
    work.start_many(200)
    lockstep.start()
    children = [lockstep.child("poller"), lockstep.child("executor")]
    held = []

    def done(jobs):
        held.append(sum(each["held"] for each in lockstep.status()["jobs"].values()))
        return app.effects() >= jobs

    wait_until(lambda: done(30), "the first jobs")
    memory = sum(map(resident_bytes, children))
    wait_until(lambda: done(150), "more jobs", timeout=120)

    assert sum(map(resident_bytes, children)) - memory < 8 << 20
    assert lockstep.stop() == 0
    assert max(held) <= 64 * 4
    assert len(proxy.delivered()) == len(set(proxy.delivered()))
    assert len(proxy.delivered()) - app.effects() <= 20
    assert len(proxy.seen(proxy.complete)) >= app.effects()
    work.assert_nothing_spent()


@pytest.mark.slow
def test_a_hundred_parallel_tasks_of_one_instance_need_no_lock_to_expire(app, proxy):
    sql = function(
        "update effects set note = item where job_id = job.job_id;", arguments="item int"
    )
    work = app.serve(sql, lock="10m", model=lambda job: [Task(job, each=100)])
    work.start({"order": "A"})

    work.assert_done_once(100, instances=1, timeout=120)

    assert app.db.column("select note::int from effects order by 1") == list(range(100))
    assert not any(map(proxy.wire.sent_variables, proxy.seen(proxy.complete)))


@pytest.mark.parametrize(("concurrency", "running"), [(2, 2), (None, 4)])
def test_concurrency_and_the_pool_bound_what_runs_and_what_is_held(
    app, gate, proxy, concurrency, running
):
    work = app.add(concurrency=concurrency)
    work.start_many(30)
    app.lockstep.start()
    gate.wait_for(running)

    assert holds_for(1, lambda: len(gate.waiting()) == running)
    assert len(proxy.delivered()) <= 2 * running + 2

    gate.open()
    work.assert_done_once(30)


def test_jobs_count_against_the_window_until_the_engine_has_answered(app, lockstep, proxy):
    lockstep.configure({"database": {"pool": 1}})
    work = app.add(model=side_by_side(16))
    work.start_many(10)

    with proxy.on_request(proxy.complete, hold, times=None):
        lockstep.start()
        proxy.wait_for(proxy.complete)
        assert holds_for(2, lambda: len(proxy.delivered()) <= 128 + 2)

    work.assert_done_once(160, instances=10)


def test_a_distant_engine_does_not_idle_the_pool(app, lockstep, proxy):
    lockstep.configure({"database": {"pool": 1}})
    work = app.add()
    work.start_many(12)

    with proxy.on_request(proxy.complete, hold, times=None):
        lockstep.start()
        wait_for_value(app.effects, 12)

    work.assert_done_once(12)


def test_a_slow_job_type_does_not_starve_another(app, lockstep):
    slow = app.add(function("perform pg_sleep(0.5);"), name="slow", model=side_by_side(50))
    slow.start_many(4)
    quick = app.serve("create function quick() returns void language sql as 'select'")
    wait_until(app.effects, "the slow jobs to fill the pool")

    for _ in range(3):
        quick.run()

    assert app.effects() < 150


def test_many_idle_job_types_leave_most_of_the_pool_to_a_busy_one(app, gate, lockstep):
    for number in range(30):
        lockstep.configure({f"job {app.name(f'idle{number}')}": {"sql": "take_effect"}})
    work = app.serve()

    work.start_many(4)

    wait_until(lambda: len(gate.waiting()) >= 3, "three of the four connections to be busy")


def test_two_hosts_share_the_work(app, gate, lockstep):
    work = app.serve(concurrency=2)
    other = app.second_host()
    other.start()
    work.start_many(40)
    gate.wait_for(4)

    gate.open()

    work.assert_done_once(40)
    assert lockstep.events("job_committed")
    assert other.events("job_committed")
