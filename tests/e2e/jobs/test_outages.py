"""While the database or the engine is away, work waits and nothing is spent."""

import socket
from dataclasses import replace

import pytest

from e2e.support.application import function
from harness.models import Parallel, Task
from harness.processes import LOOPBACK
from harness.proxy import answer, anything, drop
from harness.waiting import holds_for, wait_for_value, wait_until


def database_state(lockstep):
    return lockstep.status()["database"]["state"]


def engine_state(lockstep):
    return lockstep.status()["engines"]["default"]["state"]


def disconnect_everyone(admin, db):
    admin.execute(
        "select pg_terminate_backend(pid) from pg_stat_activity where datname = %s", db.name
    )


@pytest.mark.slow
@pytest.mark.private_cluster
def test_a_stopped_database_costs_hundreds_of_waiting_jobs_nothing(
    app, cluster, gate, lockstep, proxy
):
    work = app.add(lock="2s", retries=1, model=lambda job: [Parallel([[Task(job)]] * 5)])
    work.start_many(100)
    lockstep.start()
    gate.wait_for(4)

    cluster.stop()
    wait_for_value(lambda: database_state(lockstep), "away")
    wait_until(lambda: not proxy.open_fetches(), "fetching to pause")
    fetched = len(proxy.delivered())
    assert holds_for(5, lambda: len(proxy.delivered()) == fetched)
    cluster.start()

    work.assert_done_once(500, instances=100, timeout=150)
    assert lockstep.events("database_away")


@pytest.mark.private_cluster
def test_the_daemon_can_start_before_its_database(app, cluster, lockstep, proxy):
    work = app.add()
    work.start()
    cluster.stop()

    lockstep.start(ready=False)
    wait_for_value(lambda: database_state(lockstep), "away")
    assert lockstep.get("/readyz").status == 503
    assert lockstep.get("/healthz").status == 200
    assert lockstep.metric("lockstep_database_up") == 0
    assert proxy.delivered() == []
    cluster.start()

    work.assert_done_once(1)
    assert lockstep.get("/readyz").status == 200
    assert lockstep.metric("lockstep_database_up") == 1


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        pytest.param(
            "set default_transaction_read_only = on",
            "reset default_transaction_read_only",
            id="read-only",
        ),
        pytest.param("connection limit 0", "connection limit -1", id="out of connections"),
        pytest.param("allow_connections false", "allow_connections true", id="closed"),
    ],
)
def test_a_database_that_cannot_take_writes_is_an_outage(app, admin, db, lockstep, begin, end):
    work = app.serve(retries=1, lock="2s")
    work.run()

    admin.execute(f"alter database {db.name} {begin}")
    disconnect_everyone(admin, db)
    work.start()
    wait_until(lambda: database_state(lockstep) in ("away", "refused"), "the outage to show")
    assert holds_for(1, lambda: not work.failures())
    admin.execute(f"alter database {db.name} {end}")

    work.assert_done_once(2)


@pytest.mark.private_cluster
def test_a_database_that_turns_read_only_under_open_connections_is_an_outage(app, admin, lockstep):
    def set_read_only(value):
        admin.execute(f"alter system set default_transaction_read_only = {value}")
        admin.execute("select pg_reload_conf()")
        wait_for_value(lambda: admin.value("show default_transaction_read_only"), value)

    work = app.serve(retries=1, lock="2s")
    work.run()

    set_read_only("on")
    work.start()
    wait_until(lambda: database_state(lockstep) != "up", "the outage to show")
    set_read_only("off")

    work.assert_done_once(2)


def test_fewer_connections_than_the_pool_asks_for_are_enough(app, admin, db, lockstep):
    work = app.add(function("perform pg_sleep(0.05);"), retries=1)
    work.start_many(20)
    admin.execute(f"alter database {db.name} connection limit 5")  # Three may go to others.

    lockstep.start()

    work.wait_until_finished(20)
    work.assert_nothing_spent()


def test_a_silent_first_host_is_passed_over(app, db, lockstep):
    with socket.create_server((LOOPBACK, 0)) as silent:
        ports = f"{silent.getsockname()[1]},{db.port}"
        conninfo = f"host={LOOPBACK},{LOOPBACK} port={ports} dbname={db.name} user={db.user}"
        lockstep.configure({"database": {"conninfo": conninfo, "connect_timeout": "2s"}})

        app.serve().run()


def test_a_silent_database_blocks_neither_heartbeats_nor_a_stop(app, db, lockstep):
    with socket.create_server((LOOPBACK, 0)) as silent:
        conninfo = replace(db, port=silent.getsockname()[1]).conninfo
        lockstep.configure(
            {
                "lockstep": {"heartbeat_timeout": "3s"},
                "database": {"conninfo": conninfo, "connect_timeout": "4s"},
            }
        )
        app.add()
        lockstep.start(ready=False)

        wait_for_value(lambda: database_state(lockstep), "away")

        assert lockstep.events("child_hung") == []
        assert lockstep.stop() == 0


def cut_off(exchange):
    exchange.reply.body = exchange.reply.body[:-1]


@pytest.mark.parametrize(
    ("side", "fault"),
    [
        pytest.param("on_request", drop, id="no reply"),
        pytest.param("on_request", answer(502, html="<h1>Bad Gateway</h1>"), id="502"),
        pytest.param("on_request", answer(200, html="<h1>Sign in</h1>"), id="a login page"),
        pytest.param("on_reply", cut_off, id="cut-off JSON"),
    ],
)
def test_an_engine_outage_shows_and_ends_by_itself(app, lockstep, proxy, side, fault):
    work = app.serve(lock="2s")
    wait_for_value(lambda: engine_state(lockstep), "up")

    with getattr(proxy, side)(anything, fault, times=None) as outage:
        wait_until(lambda: engine_state(lockstep) != "up", "the outage to show")
        assert lockstep.metric("lockstep_engine_up", engine="default") == 0
        assert lockstep.get("/readyz").status == 200
        assert holds_for(1, lambda: len(outage.hits) < 20)
    work.start()

    work.assert_done_once(1)
    assert engine_state(lockstep) == "up"
    assert lockstep.events("engine_away") or lockstep.events("engine_refused")


def test_outcomes_outlast_an_engine_outage_longer_than_their_locks(app, gate, proxy):
    work = app.serve(lock="1s", retries=1)
    work.start_many(3)
    gate.wait_for(3)

    with proxy.on_request(anything, drop, times=None):
        gate.open()
        wait_for_value(app.effects, 3)
        wait_until(lambda: not any(job.locked for job in work.jobs()), "the locks to expire")

    work.assert_done_once(3)
    assert app.attempts() == 3
