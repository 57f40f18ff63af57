"""What Lockstep holds, and lets go of, while a service or a program works on a job."""

import signal

import pytest

from e2e.handlers.kinds import APPLY, called_kinds, called_or_dispatched, on_one_dialect
from e2e.support.application import function, side_by_side
from e2e.support.connectors import completed
from harness.proxy import drop
from harness.waiting import holds_for, wait_for_value


@called_kinds
@on_one_dialect
def test_calls_hold_no_database_connection(app, db, lockstep, serve, service):
    lockstep.configure({"database": {"pool": 1}})
    in_sql = app.add(name="sql")
    work = serve(apply=APPLY)
    with service.holding():
        work.start_many(4)
        service.wait_for(4)

        in_sql.run()

        states = "select state from pg_stat_activity where datname = %s"
        assert "idle in transaction" not in db.column(states, db.name)

    work.assert_done_once(5, instances=4)


@on_one_dialect
@pytest.mark.parametrize(
    ("kind", "settings", "limit"),
    [
        ("http", {}, 32),
        ("http", {"max_pending": 2}, 2),
        ("http", {"concurrency": 3}, 3),
        ("exec", {}, 4),
        ("exec", {"concurrency": 2}, 2),
    ],
    ids=str,
)
def test_only_so_many_calls_are_out_at_once(limit, serve, service, settings):
    work = serve(apply=APPLY, **settings)
    with service.holding():
        work.start_many(limit + 2)
        service.wait_for(limit)

        assert holds_for(0.5, lambda: len(service.requests) == limit)

    work.assert_done_once(limit + 2)


def test_the_lock_is_renewed_for_as_long_as_a_call_lasts(proxy, serve, service):
    work = serve(apply=APPLY, lock="3s")
    with service.holding():
        work.start()
        first = proxy.wait_for(proxy.renew)[0]
        proxy.wait_for(lambda each: proxy.renew(each) and each.started > first.started + 3)

    work.assert_done_once(1)
    assert len(proxy.delivered()) == len(service.jobs()) == 1


@called_or_dispatched
def test_a_recorded_result_is_replayed_without_another_call(add, app, lockstep, service):
    service.script(lambda job: completed(job, call=len(service.requests)))
    work = add(apply=APPLY, lock="1s", timeout="1h")
    instance = work.commit_unreported()
    calls, recorded = len(service.requests), app.record("variables")

    lockstep.start()

    assert work.result(instance) == recorded
    work.assert_done_once(1)
    assert (app.attempts(), len(service.requests)) == (1, calls)


@called_kinds
@on_one_dialect
def test_a_call_that_a_kill_cut_short_is_made_again_with_the_same_key(lockstep, serve, service):
    service.script(service.hang, completed)
    work = serve(apply=APPLY, lock="1s")
    work.start()
    service.wait_for()

    lockstep.kill_child("executor")

    work.assert_done_once(1)
    assert len({job["idempotencyKey"] for job in service.wait_for(2)}) == 1


def test_two_hosts_that_call_for_one_job_apply_one_result(app, db, lockstep, proxy, serve, service):
    service.script(*(lambda job, n=n: completed(job, call=n) for n in range(9)))
    note_call = function("update effects set note = call;", arguments="call text")
    work = serve(apply=note_call, lock="1s")
    other = app.second_host()
    with service.holding(), proxy.on_request(proxy.renew, drop, times=None):
        instance = work.start()
        service.wait_for()
        lockstep.ctl("pause")
        other.start()
        service.wait_for(2)

    work.assert_done_once(1)
    assert work.result(instance) == {"call": db.value("select note::int from effects")}
    assert db.value("select count(*) from lockstep.job_failures") == 0


@called_kinds
def test_the_call_for_a_cancelled_job_is_given_up(app, db, engine, proxy, serve, service):
    service.script(service.hang, completed)
    work = serve(apply=APPLY, lock="1s", concurrency=1, timeout="2h")
    instance = work.start()
    service.wait_for()

    engine.cancel(instance)

    work.run()
    assert app.attempts() == 1
    assert proxy.seen(proxy.fail) == []
    assert db.value("select count(*) from lockstep.job_failures") == 0


@called_kinds
@on_one_dialect
def test_a_call_that_outlasts_its_timeout_spends_a_retry(app, db, serve, service):
    service.script(service.hang, completed)
    work = serve(apply=APPLY, timeout="1s", concurrency=1)

    work.run()

    assert work.failures() == [2]
    assert db.column("select sqlstate from lockstep.job_failures") == ["LS007"]
    assert app.effects() == 1


@called_kinds
@on_one_dialect
def test_a_stop_waits_for_the_calls_that_are_out(lockstep, serve, service):
    work = serve(apply=APPLY)
    with service.holding():
        work.start()
        service.wait_for()
        lockstep.process.send_signal(signal.SIGTERM)
        assert holds_for(0.5, lambda: lockstep.running)

    assert lockstep.wait() == 0
    work.assert_done_once(1)


@on_one_dialect
def test_a_result_that_meets_a_database_outage_costs_nothing(admin, db, lockstep, serve, service):
    work = serve(apply=APPLY, retries=1, lock="2s")
    with service.holding():
        work.start()
        service.wait_for()
        admin.execute(f"alter database {db.name} allow_connections false")
        admin.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where datname = %s", db.name
        )
    wait_for_value(lambda: lockstep.status()["database"]["state"], "away")

    admin.execute(f"alter database {db.name} allow_connections true")

    work.assert_done_once(1)


@pytest.mark.parametrize("dialect", ["camunda7"])
def test_every_job_of_a_full_fetch_is_given_back_when_its_reply_is_lost(add, lockstep, proxy):
    """A service's credit follows its concurrency, so the first plain fetch is as large as any."""
    work = add(model=side_by_side(10), concurrency=300, lock="1h")
    work.start_many(26)
    lost = proxy.on_reply(
        lambda each: proxy.delivery(each) and len(proxy.wire.delivered(each)) > 200, drop
    )

    lockstep.start()

    work.wait_until_finished(26)
    assert len(lost.hits) == 1
    work.assert_nothing_spent()
