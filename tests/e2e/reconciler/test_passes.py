"""When a pass may judge, who runs it, and what it does after the database has lost commits."""

import os
import signal
import subprocess

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from e2e.support.reconciler import BACKDATE
from harness.models import Receive, Task, UserTask
from harness.postgres import program
from harness.proxy import answer, anything, hold
from harness.waiting import wait_for_value, wait_until

FINISH = """
    create function finish(job lockstep.job) returns void language sql
    as $$ update public.orders set status = 'DONE' where id = job.business_id $$
"""


def about_instances(exchange):
    return "/process-instance" in exchange.path


@on_both_dialects
def test_a_busy_healthy_run_opens_none(app, db, lockstep, outbox, paid, reconciler):
    first = app.add(name="first")
    work = app.add(FINISH, model=lambda last: [Task(first.type), Receive(paid), Task(last)])
    reconciler.watch(work.type)
    reconciler.configure(grace="5s")
    lockstep.start()

    for batch in range(5):
        db.execute(
            "with made as (insert into orders select %s::text || n, 'RUNNING'"
            " from generate_series(1, 10) as n returning id)"
            " select lockstep.start_process(%s, id, jsonb_build_object('key', id)),"
            " lockstep.send_message(%s, id) from made",
            *(app.name(f"order{batch}"), work.type, paid),
        )
        reconciler.full_pass()

    outbox.wait_for_all(delivered=100)
    wait_for_value(lambda: db.column("select distinct state from lockstep.instances"), ["ended"])
    assert reconciler.full_pass()["problem"] is None
    assert db.rows("select kind, status from lockstep.finding_records") == []


@on_both_dialects
def test_an_engine_that_is_away_or_odd_opens_and_closes_nothing(
    deploy, dialect, lockstep, order, proxy, reconciler
):
    def listing(*items):
        return answer(200, list(items) if dialect == "camunda7" else {"items": list(items)})

    process = reconciler.watch(deploy(UserTask("approve")))
    lockstep.start()
    instance = reconciler.submit(process, order)
    reconciler.set_order("lost", "RUNNING")
    reconciler.wait_for_only("no_instance", "lost")
    stranger = {"id": "1", "processInstanceKey": "1", "state": "COMPLETED", "endTime": "now"}
    oddities = [answer(503), answer(200), answer(200, {}), answer(200, html="<p>Sign in")]
    oddities += [answer(404), listing(7), listing(stranger), listing()]
    fault = oddities[0]
    proxy.on_request(anything, lambda exchange: fault(exchange), times=None)
    reconciler.full_pass()
    reconciler.set_order("lost", "DONE")
    reconciler.outlast_grace()

    for fault in oddities:  # noqa: B007
        assert reconciler.full_pass()["problem"].startswith("engine default: ")
        assert reconciler.instance(instance) == ("active", False, ["approve"])

    assert reconciler.findings() == [("no_instance", "lost", "open")]
    assert lockstep.metric("lockstep_reconciler_pass_age_seconds") > 0.3
    proxy.heal()
    reconciler.wait_until_resolved()


def test_events_that_wait_for_an_engine_are_not_overdue(db, lockstep, outbox, proxy, reconciler):
    proxy.on_request(anything, answer(503), times=None)
    outbox.start_process("process", "order")
    db.execute(BACKDATE)

    lockstep.start()

    reconciler.outlast_grace()
    reconciler.outlast_grace()
    assert reconciler.findings() == []


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_a_search_that_is_far_behind_is_not_believed(
    deploy, launch, lockstep, order, reconciler, stand_in
):
    process = reconciler.watch(deploy(UserTask("approve")))
    launch(deploy(name="earlier"))
    lockstep.start()
    reconciler.full_pass()
    stand_in.set_search_lag(3600)

    instance = reconciler.submit(process, order)

    wait_until(lambda: "behind" in (reconciler.last_pass()["problem"] or ""), "the problem")
    assert reconciler.instance(instance) == ("active", False, None)
    stand_in.set_search_lag(0)
    reconciler.wait_for_instance(instance, "active", waiting=["approve"])
    assert reconciler.findings() == []


@by_both_routes
def test_one_host_passes_at_a_time_and_another_takes_over(
    app, db, deploy, lockstep, order, proxy, reconciler
):
    process = reconciler.watch(deploy(UserTask("approve")))
    other = app.second_host()
    lockstep.start()
    reconciler.submit(process, order)
    held = proxy.on_request(about_instances, hold)
    wait_until(lambda: held.hits, "a pass to ask the engine")
    stalled = reconciler.last_pass()["pass"]
    other.start()
    wait_until(lambda: "pass_age_ms" in other.status()["reconciler"], "the other's first look")
    assert reconciler.last_pass()["pass"] == stalled

    os.kill(lockstep.child("reconciler"), signal.SIGSTOP)
    db.execute("update lockstep.passes set lease_until = now()")  # Spares the wait.
    reconciler.set_order(order, "DONE")

    try:
        reconciler.wait_for_only("instance_outlives_row", order)
    finally:
        os.kill(lockstep.child("reconciler"), signal.SIGCONT)
    held.remove()
    lockstep.wait_for_event("pass_abandoned", **{"pass": str(stalled)})
    assert len(lockstep.events("finding_opened") + other.events("finding_opened")) == 1


@on_both_dialects
def test_a_restore_from_an_older_backup_is_reported_at_once(
    app, db, lockstep, order, outbox, paid, reconciler, tmp_path
):
    work = app.add(FINISH, model=lambda last: [Receive(paid), Task(last)])
    reconciler.watch(work.type)
    reconciler.configure(interval="1h", grace="0s")
    lockstep.start()
    reconciler.submit(work.type, order)
    backup = tmp_path / "backup"
    subprocess.run([program("pg_dump"), "-Fc", "-f", backup, db.conninfo], check=True)
    outbox.send_message(paid, order)
    work.wait_until_finished(1)
    lost = reconciler.submit(work.type, f"{order}-lost")
    lockstep.stop()

    restore = [program("pg_restore"), "--clean", "-d", db.conninfo, backup]
    subprocess.run(restore, check=True)
    lockstep.start()

    expected = [("lost_start", f"{order}-lost", "open"), ("no_instance", order, "open")]
    wait_for_value(lambda: sorted(reconciler.findings()), expected)
    db.execute(
        "select lockstep.link_instance('default', %s, %s, %s)", work.type, expected[0][1], lost
    )
    reconciler.set_order(order, "DONE")
    assert reconciler.full_pass()["resolved"] == 2


@pytest.mark.private_cluster
def test_another_server_gets_a_full_pass(cluster, lockstep, reconciler):
    reconciler.configure(interval="1h")
    lockstep.start()
    wait_until(lambda: "pass_age_ms" in lockstep.status()["reconciler"], "the first look")
    assert reconciler.last_pass()["pass"] == 0

    cluster.restart()

    lockstep.wait_for_event("pass_finished", full="yes")


def test_a_daemon_that_stops_in_a_pass_hands_its_turn_back(lockstep, proxy, reconciler):
    held = proxy.on_request(lambda exchange: "/process-definition" in exchange.path, hold)
    lockstep.start()
    wait_until(lambda: held.hits, "a pass to ask the engine")
    assert reconciler.last_pass()["running"]

    lockstep.stop()

    assert not reconciler.last_pass()["running"]
