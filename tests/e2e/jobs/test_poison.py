"""A job that kills its surroundings is isolated, and a fault that hits all jobs opens a breaker."""

import pytest

from e2e.support.application import function
from harness.waiting import wait_for_value, wait_until


@pytest.mark.slow
def test_a_job_that_kills_its_backend_is_the_only_incident(app, lockstep):
    suicidal = "if poison then perform pg_terminate_backend(pg_backend_pid()); end if;"
    work = app.add(function(suicidal, arguments="poison boolean"), lock="2s")
    instances = [work.start({"poison": number == 3}) for number in range(12)]

    lockstep.start()

    assert work.wait_for_incident().instance == instances[3]
    work.wait_until_finished(11)
    assert work.failures() == [0]
    assert app.effects() == 11


@pytest.mark.slow
def test_a_job_in_flight_at_each_death_of_the_executor_is_the_only_incident(
    app, db, gate, lockstep
):
    stuck = "if poison then perform pass_gate(); else perform pg_sleep(0.3); end if;"
    work = app.add(function(stuck, arguments="poison boolean"), lock="2s")
    poisoned = work.start({"poison": True})
    lockstep.start()
    for _ in range(3):
        work.start({"poison": False})

    deaths = 0
    while wait_until(lambda: work.incidents() or gate.waiting(), "the job to run or be given up"):
        if work.incidents():
            break
        (backend,) = gate.waiting()
        lockstep.kill_child("executor")
        db.execute("select pg_terminate_backend(%s, 30000)", backend)
        deaths += 1
        assert deaths <= 5

    assert deaths >= 3
    assert work.wait_for_incident().instance == poisoned
    work.wait_until_finished(3)
    assert work.failures() == [0]


NEEDS_COLUMN = "create table orders (status text);" + function("update orders set status = 'paid';")


def test_a_dropped_column_opens_the_breaker_before_all_jobs_are_incidents(app, db, lockstep):
    healthy = app.add(name="healthy")
    work = app.add(NEEDS_COLUMN, breaker=3, retries=1, concurrency=1)
    db.execute("alter table orders drop status")
    work.start_many(30)

    lockstep.start()

    work.wait_for_status(state="breaker_open", held=0)
    assert "42703" in work.status()["detail"]
    assert work.metric("lockstep_breaker_open") == 1
    healthy.run()
    casualties = len(work.incidents())
    assert casualties <= 6

    attempts = app.attempts()
    wait_until(lambda: app.attempts() > attempts, "a probe")
    db.execute("alter table orders add status text")

    work.wait_until_finished(30 - casualties)
    assert len(work.incidents()) == casualties
    assert work.metric("lockstep_breaker_open") == 0
    assert lockstep.events("breaker_opened", type=work.type)
    assert lockstep.events("breaker_closed", type=work.type)


def test_the_breaker_can_be_turned_off(app, db, lockstep):
    work = app.add(NEEDS_COLUMN, breaker=0, retries=1)
    db.execute("alter table orders drop status")
    work.start_many(15)

    lockstep.start()

    wait_for_value(lambda: len(work.incidents()), 15)
    assert lockstep.events("breaker_opened") == []


def test_failures_between_successes_leave_the_breaker_shut(app, lockstep):
    work = app.add(function("perform 1 / (attempt % 2);"), breaker=3, concurrency=1)
    work.start_many(12)

    lockstep.start()

    work.wait_until_finished(6)
    wait_for_value(lambda: len(work.incidents()), 6)
    assert lockstep.events("breaker_opened") == []


def test_one_job_failing_again_and_again_leaves_the_breaker_shut(app, lockstep):
    work = app.serve(function("raise 'no';"), breaker=3, retries=5, backoff_max="100ms")
    work.start()

    work.wait_for_incident()

    assert lockstep.events("breaker_opened") == []
