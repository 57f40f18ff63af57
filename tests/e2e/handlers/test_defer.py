"""A SQL handler commits and defers; any later transaction gives the answer."""

from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest

from camunda8 import Client, StandIn
from e2e.handlers.deferrals import PAID, resolution
from e2e.handlers.kinds import on_one_dialect
from e2e.support.application import function, returning
from e2e.support.databases import add_role
from e2e.support.outbox import by_both_routes
from harness.models import Task, UserTask
from harness.processes import frozen
from harness.proxy import anything, drop
from harness.waiting import holds_for, wait_for_value, wait_until

FOR_AN_HOUR = "lockstep.defer(interval '1 hour')"
DEFER = returning(FOR_AN_HOUR)
DEFER_AT_GATE = function(f"perform pass_gate(); return {FOR_AN_HOUR};", returns="lockstep.outcome")


def wait_for_long_lock(proxy):
    proxy.wait_for(lambda each: proxy.renew(each) and each.ended)


@by_both_routes
def test_a_deferred_job_waits_until_it_is_resolved(accounts, app, db, deferrals, lockstep, order):
    worker, caller = accounts
    lockstep.configure({"database": {"conninfo": worker.conninfo}})
    work = app.serve(DEFER, business_id="orderId")
    instance = work.start({"orderId": order})
    (job,) = deferrals.wait_for()
    assert app.effects() == 1
    view = """select engine, job_type, instance_id, business_id,
        date_trunc('minute', deadline - deferred_at + '30 s') from lockstep.deferred_jobs"""
    assert db.rows(view) == [("default", work.type, instance, order, timedelta(hours=1))]

    assert caller.value(resolution(), job) is True

    assert work.result(instance) == {"orderId": order, "paid": True}
    work.assert_done_once(1)
    assert deferrals.having("waiting") == []
    assert app.record("outcome", "variables") == ("complete", {"paid": True})


def test_a_bpmn_error_takes_the_error_path_or_is_an_incident(app, deferrals, engine):
    catch = {"NO_STOCK": [UserTask("handled")]}
    work = app.serve(DEFER, model=lambda job: [Task(job, catch=catch)])
    instance = work.start()
    (job,) = deferrals.wait_for()

    deferrals.resolve(job, """lockstep.bpmn_error('NO_STOCK', 'none', '{"missing": 2}')""")

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])
    assert engine.variables(instance)["missing"] == 2
    work.start()
    deferrals.resolve(*deferrals.wait_for(), "lockstep.bpmn_error('UNHEARD_OF')")
    assert "UNHEARD_OF" in work.wait_for_incident().message


def test_a_failure_spends_a_retry_and_the_job_waits_again(app, db, deferrals, lockstep, proxy):
    work = app.serve(DEFER)
    instance = work.start()
    (job,) = deferrals.wait_for()

    assert deferrals.resolve(job, "lockstep.fail('card 4111-1111 refused')")

    wait_for_value(work.failures, [2])
    assert deferrals.wait_for() == [job]
    assert deferrals.resolve(job)
    assert work.result(instance) == {"paid": True}
    assert app.attempts() == 1
    assert db.column("select message from lockstep.job_failures") == ["card 4111-1111 refused"]
    assert "4111-1111" not in lockstep.log()
    assert not proxy.seen(lambda each: b"4111-1111" in each.request.body)


@on_one_dialect
def test_the_first_answer_that_commits_wins(app, db, deferrals):
    work = app.serve(DEFER)
    instance = work.start()
    (job,) = deferrals.wait_for()
    other = """lockstep.complete('{"paid": false}')"""
    with db.connect() as connection, connection.transaction(force_rollback=True):
        assert connection.execute(resolution(other), [job]).fetchone() == (True,)

    assert deferrals.resolve(job) is True
    assert deferrals.resolve(job, other) is False

    assert work.result(instance) == {"paid": True}
    assert deferrals.resolve(job, other) is False


def test_an_answer_may_come_before_the_deferral_has_committed(app, deferrals, gate, proxy):
    work = app.serve(DEFER_AT_GATE)
    instance = work.start()
    gate.wait_for()

    assert deferrals.resolve(*proxy.delivered())
    gate.open()

    assert work.result(instance) == {"paid": True}
    work.assert_done_once(1)


@on_one_dialect
def test_an_answer_is_not_lost_when_its_transaction_spans_the_deferrals(app, db, gate, proxy):
    work = app.serve(DEFER_AT_GATE)
    instance = work.start()
    gate.wait_for()

    with db.connect() as connection, connection.transaction():
        connection.execute(resolution(), proxy.delivered())
        gate.open()
        wait_for_long_lock(proxy)

    assert work.result(instance) == {"paid": True}


@on_one_dialect
def test_a_handler_may_answer_the_job_that_it_defers(app):
    body = f"perform lockstep.resolve_job(job.job_id, {PAID}); return {FOR_AN_HOUR};"

    assert app.serve(function(body, returns="lockstep.outcome")).run() == {"paid": True}


@pytest.mark.parametrize("deadline", ["interval '1 s'", "now() + interval '1 s'"])
def test_a_deadline_spends_a_retry_and_a_late_answer_serves_the_next_attempt(
    app, deadline, deferrals, engine
):
    work = app.serve(returning(f"lockstep.defer({deadline})"), retries=2)
    instance = work.start()

    incident = work.wait_for_incident()

    assert "deadline" in incident.message
    assert work.failures() == [1, 0]
    assert deferrals.having("expired") == [incident.job]
    assert deferrals.resolve(incident.job)
    engine.set_retries(incident.job, 1)
    assert work.result(instance) == {"paid": True}
    assert app.attempts() == 1


def test_a_deferred_job_holds_one_long_lock_and_no_credit(app, deferrals, proxy):
    work = app.serve(DEFER, concurrency=1, lock="2s")
    work.start_many(6)
    jobs = deferrals.wait_for(6)
    work.wait_for_status(held=0)
    wait_until(lambda: set(map(proxy.wire.job, proxy.seen(proxy.renew))) == set(jobs), "locks")
    requests = len(proxy.seen(proxy.wire.job))

    assert holds_for(2.5, lambda: len(proxy.seen(proxy.wire.job)) == requests)

    assert sorted(proxy.delivered()) == sorted(jobs)
    for job in jobs:
        deferrals.resolve(job)
    work.assert_done_once(6)


def test_a_job_whose_long_lock_was_never_taken_is_not_run_again(app, deferrals, lockstep, proxy):
    work = app.serve(DEFER, lock="1s")
    with proxy.on_request(proxy.renew, drop, times=None):
        work.start()
        (job,) = deferrals.wait_for()
        lockstep.kill()
    lockstep.start()
    wait_until(lambda: len(proxy.delivered()) > 1, "the job to come again")

    deferrals.resolve(job)

    work.assert_done_once(1)
    assert app.attempts() == 1


@pytest.mark.parametrize("successor", ["the same host", "another host"])
def test_an_answer_outlives_the_daemon_that_deferred(app, deferrals, lockstep, proxy, successor):
    work = app.serve(DEFER)
    instance = work.start()
    (job,) = deferrals.wait_for()
    wait_for_long_lock(proxy)
    lockstep.stop() if successor == "another host" else lockstep.kill()

    deferrals.resolve(job)
    assert deferrals.having("answered") == [job]
    (app.second_host() if successor == "another host" else lockstep).start()

    assert work.result(instance) == {"paid": True}
    work.assert_done_once(1)


def test_an_answer_that_a_kill_kept_from_the_engine_does_not_wait_for_the_long_lock(
    app, deferrals, lockstep, proxy
):
    work = app.serve(DEFER, lock="2s")
    instance = work.start()
    (job,) = deferrals.wait_for()
    wait_for_long_lock(proxy)
    with proxy.on_request(proxy.complete, drop, times=None):
        deferrals.resolve(job)
        proxy.wait_for(proxy.complete)
        lockstep.kill()

    lockstep.start()

    assert work.result(instance) == {"paid": True}
    work.assert_done_once(1)


def test_a_host_that_wakes_with_a_stale_delivery_does_not_strand_the_answer(
    app, deferrals, lockstep, proxy
):
    lockstep.configure({"lockstep": {"heartbeat_timeout": "1m"}})
    work = app.serve(DEFER, lock="1s")
    wait_until(proxy.open_fetches, "a poll")
    with ExitStack() as poller:
        with frozen(lockstep.child("executor")):
            instance = work.start()
            work.wait_for_status(held=1)
            poller.enter_context(frozen(lockstep.child("poller")))
            other = app.second_host()
            other.start()
            (job,) = deferrals.wait_for()
            wait_until(lambda: other.status()["jobs"][work.type]["held"] == 0, "the long lock")
        lockstep.wait_for_event("job_deferred")

    deferrals.resolve(job)

    assert work.result(instance) == {"paid": True}
    work.assert_done_once(1)


def test_two_hosts_report_each_answer_once(app, deferrals, proxy):
    work = app.serve(DEFER)
    app.second_host().start()
    work.start_many(10)

    for job in deferrals.wait_for(10):
        deferrals.resolve(job)

    work.assert_done_once(10)
    assert len(proxy.seen(proxy.complete)) == 10


def test_an_answer_waits_for_the_engine_and_survives_a_lost_reply(app, deferrals, proxy):
    work = app.serve(DEFER, retries=1)
    work.start()
    (job,) = deferrals.wait_for()
    wait_for_long_lock(proxy)
    lost = proxy.on_reply(proxy.complete, drop)

    with proxy.on_request(anything, drop, times=None):
        deferrals.resolve(job)
        app.wait_for_engine("away")

    work.assert_done_once(1)
    assert lost.hits


def test_an_answer_for_a_cancelled_instance_ends_as_gone(app, deferrals, engine, proxy):
    work = app.serve(DEFER, max_pending=1)
    instance = work.start()
    (job,) = deferrals.wait_for()
    wait_for_long_lock(proxy)
    engine.cancel(instance)

    deferrals.resolve(job)

    assert deferrals.wait_for(status="gone") == [job]
    work.start()
    deferrals.resolve(*deferrals.wait_for())
    work.assert_done_once(2, instances=1)


def test_max_pending_bounds_the_jobs_that_wait_across_a_restart(app, deferrals, lockstep):
    work = app.serve(DEFER, max_pending=2)
    work.start_many(4)
    deferrals.wait_for(2)
    lockstep.stop()
    lockstep.start()

    assert holds_for(1, lambda: app.effects() == 2)

    for finished in range(1, 5):
        waiting = deferrals.wait_for(min(2, 5 - finished))
        deferrals.resolve(waiting[0])
        work.wait_until_finished(finished)
    work.assert_done_once(4)


@on_one_dialect
def test_a_deferral_that_cannot_be_kept_is_an_incident_at_once(add, app, lockstep):
    works = [
        app.add(returning("lockstep.defer(null::interval)", name="never"), name="never"),
        app.add(returning("lockstep.defer('2 years')", name="far"), name="far"),
        app.add(DEFER, name="keyed", idempotency_key="orderId"),
        add(apply="handler", name="applied"),
    ]
    lockstep.start()

    for work in works:
        work.start({"orderId": "A"})
        wait_for_value(work.failures, [0])

    assert app.effects() == 0


@pytest.mark.usefixtures("stand_in")
@on_one_dialect
def test_an_id_that_another_engines_job_waits_under_is_an_incident(app, deferrals, lockstep):
    with StandIn(search_lag=0) as server:
        twin = Client(server.url)
        lockstep.configure({"engine twin": {"type": "camunda8", "url": twin.url, "poll": "300ms"}})
        work = app.add(DEFER)
        on_twin = work.on(twin)
        on_twin.deploy([Task(work.type)])
        lockstep.start()
        instance = work.start()
        (job,) = deferrals.wait_for()

        on_twin.start()

        incident = on_twin.wait_for_incident()
        assert incident.job == job
        assert "another engine" in incident.message
        deferrals.resolve(job)
        assert work.result(instance) == {"paid": True}


def test_only_an_application_resolves_and_only_with_an_answer(admin, db, deferrals, unique):
    wrong = [
        "null",
        FOR_AN_HOUR,
        "lockstep.ignore('no')",
        "lockstep.complete('[1]')",
        "lockstep.bpmn_error('')",
    ]
    for outcome in wrong:
        with pytest.raises(psycopg.DatabaseError, match=r"outcome|variables|code"):
            deferrals.resolve("1", outcome)
    reader = add_role(admin, db, f"{unique}_reader", member_of="lockstep_reader")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.value(resolution(), "1")

    assert reader.rows("select * from lockstep.deferred_jobs") == []
    assert deferrals.resolve("1")
