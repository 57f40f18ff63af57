"""A job takes effect once, and the engine hears of it only when that is durable."""

import contextlib
from dataclasses import replace

import pytest

from e2e.support.application import function
from harness.proxy import answer, drop, hold, rewrite
from harness.relay import Relay
from harness.waiting import holds_for, wait_for_value, wait_until


def test_a_redelivered_job_gets_its_stored_outcome(app, lockstep):
    work = app.add(lock="1s")
    instance = work.commit_unreported()

    lockstep.start()

    assert work.result(instance) == {"attempt": 1}
    work.assert_done_once(1)
    assert app.attempts() == 1
    assert app.record("replays") >= 1
    assert work.metric("workflow_worker_idempotent_replay_total") >= 1
    assert lockstep.events("job_replayed", instance=instance)


def test_a_replay_does_not_depend_on_the_variables_any_more(app, engine, lockstep):
    work = app.add(function("", arguments="amount int"), lock="1s")
    instance = work.commit_unreported({"amount": 1})
    engine.set_variables(instance, {"amount": "no longer a number"})

    lockstep.start()

    work.assert_done_once(1)


@pytest.mark.parametrize(
    ("side", "fault"),
    [
        pytest.param("on_request", drop, id="request lost"),
        pytest.param("on_reply", drop, id="reply lost"),
        pytest.param("on_request", answer(502, html="<h1>Bad Gateway</h1>"), id="502"),
        pytest.param("on_reply", answer(504, html="<h1>Timeout</h1>"), id="504 after the fact"),
        pytest.param("on_request", answer(404, html="<h1>No route</h1>"), id="a gateway's 404"),
    ],
)
def test_a_completion_with_an_unknown_fate_costs_nothing(app, proxy, side, fault):
    rule = getattr(proxy, side)(proxy.complete, fault)
    work = app.serve(lock="2s")
    work.start()

    work.assert_done_once(1)

    work.wait_for_status(held=0)
    assert rule.hits
    assert app.attempts() == 1
    assert proxy.seen(proxy.fail) == []


@pytest.mark.parametrize("side", ["on_request", "on_reply"])
def test_a_lost_failure_report_spends_one_retry_at_most(app, proxy, side):
    getattr(proxy, side)(proxy.fail, drop)
    work = app.serve(function("if attempt = 1 then raise 'once'; end if;"), lock="2s", retries=3)

    work.run()

    assert set(work.failures()) <= {2}
    assert app.effects() == 1


def test_a_commit_whose_reply_is_lost_is_not_repeated(app, db, gate, lockstep):
    with Relay(db.port) as relay:
        lockstep.configure({"database": {"conninfo": replace(db, port=relay.port).conninfo}})
        work = app.serve(lock="2s")
        work.start()
        gate.wait_for()

        relay.deaf = True
        gate.open()
        wait_for_value(app.effects, 1)
        relay.cut()
        relay.deaf = False

        work.assert_done_once(1)
        assert app.attempts() == 1


def test_two_hosts_that_hold_one_job_commit_it_once(app, db, gate, lockstep, proxy):
    # The duplicate meets the handler's own unique key, which must not be blamed on the job.
    db.execute("create unique index on effects (job_id)")
    work = app.serve(lock="1s")
    proxy.on_request(proxy.renew, drop, times=None)
    work.start()
    gate.wait_for()
    lockstep.ctl("pause")

    other = app.second_host()
    other.start()
    blocked = (
        "select count(*) from pg_stat_activity where datname = %s and wait_event_type = 'Lock'"
    )
    wait_until(lambda: db.value(blocked, db.name) >= 2, "both hosts to run the job")
    gate.open()

    work.assert_done_once(1)
    assert db.value("select count(*) from lockstep.job_failures") == 0


def test_an_old_job_id_in_another_instance_is_an_incident_and_not_a_replay(app, lockstep, proxy):
    work = app.add(lock="1s")
    instance = work.commit_unreported()
    rebuilt_engine = rewrite(f'"{instance}"'.encode(), b'"42"')
    proxy.on_reply(proxy.delivery, rebuilt_engine, times=None)

    lockstep.start()

    work.wait_for_incident()
    assert app.attempts() == 1


@contextlib.contextmanager
def absent_standby(admin):
    """Commits become visible, or wait, but none is safe yet."""

    def require(names):
        admin.execute(f"alter system set synchronous_standby_names = '{names}'")
        admin.execute("select pg_reload_conf()")

    def a_commit_waits():
        probe = "select pg_current_xact_id(), pg_logical_emit_message(true, 'probe', '')"
        with contextlib.closing(admin.connect()) as connection:
            connection.pgconn.send_query(probe.encode())
            return not holds_for(0.2, lambda: not waiting_commits(admin, admin.name))

    require("absent")
    wait_until(a_commit_waits, "the setting to take hold")
    try:
        yield
    finally:
        require("")


def waiting_commits(admin, database):
    query = "select pid from pg_stat_activity where datname = %s and wait_event = 'SyncRep'"
    return admin.column(query, database)


def assert_silent_while_a_commit_waits(app, admin):
    told = len(app.proxy.seen(app.proxy.complete))
    wait_until(lambda: waiting_commits(admin, app.db.name), "a commit to wait for the standby")
    assert holds_for(1, lambda: len(app.proxy.seen(app.proxy.complete)) == told)


@pytest.mark.private_cluster
@pytest.mark.parametrize("group_commit", ["no", "yes"])
def test_the_engine_hears_only_what_is_durable(app, admin, gate, proxy, group_commit):
    admin.execute(f"alter database {app.db.name} set synchronous_commit = off")
    work = app.serve(group_commit=group_commit)
    work.start()
    gate.wait_for()

    with absent_standby(admin):
        gate.open()
        assert_silent_while_a_commit_waits(app, admin)
        assert proxy.seen(proxy.complete) == []

    work.assert_done_once(1)


@pytest.mark.private_cluster
def test_a_replay_waits_for_the_standby_too(app, admin, lockstep, proxy):
    work = app.add(lock="1s")
    work.commit_unreported()

    with proxy.on_request(proxy.fetch, hold, times=None) as no_jobs_yet:
        lockstep.start()
        with absent_standby(admin):
            no_jobs_yet.remove()
            assert_silent_while_a_commit_waits(app, admin)
            assert len(work.jobs()) == 1

    work.assert_done_once(1)


@pytest.mark.private_cluster
def test_a_commit_that_gave_up_on_the_standby_is_not_taken_for_durable(app, admin, gate, proxy):
    admin.execute(f"alter database {app.db.name} set client_min_messages = error")
    work = app.serve(lock="1s")
    work.start()
    gate.wait_for()

    with absent_standby(admin):
        gate.open()
        (backend,) = wait_until(lambda: waiting_commits(admin, app.db.name), "the commit to wait")
        admin.execute("select pg_cancel_backend(%s)", backend)
        wait_for_value(app.effects, 1)
        assert holds_for(1, lambda: not proxy.seen(proxy.complete))

    work.assert_done_once(1)


def test_a_job_takes_one_round_trip_to_the_database(app, db, lockstep):
    with Relay(db.port) as relay:
        conninfo = replace(db, port=relay.port).conninfo
        lockstep.configure({"database": {"conninfo": conninfo, "pool": 1}})
        work = app.serve()
        work.run()
        lockstep.ctl("pause", "--drain")
        work.start_many(60)
        before = relay.round_trips

        lockstep.ctl("resume")

        work.assert_done_once(61)
        assert relay.round_trips - before < 2 * 60
