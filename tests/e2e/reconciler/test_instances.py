"""lockstep.instances, and the findings that compare it with a [process] section's table."""

import pytest

from e2e.support.application import function
from e2e.support.outbox import on_both_dialects
from harness.models import Call, Parallel, Receive, Task, Timer, UserTask
from harness.proxy import answer
from harness.waiting import wait_for_value


@on_both_dialects
def test_the_view_follows_instances_to_their_end(
    app, deploy, engine, lockstep, order, outbox, paid, reconciler
):
    branches = [[UserTask("approve")], [Task(app.name("idle"), id="pack")], [Timer(3600)]]
    waiting, short = deploy(Parallel(branches)), deploy(Receive(paid), name="short")
    lockstep.start()
    first, second = reconciler.submit(waiting, order), reconciler.submit(short, f"{order}-2")
    reconciler.wait_for_instance(first, "active", waiting=["approve", "pack", "timer1"])

    outbox.complete_user_task(engine.user_task_id(first, "approve"))
    outbox.send_message(paid, f"{order}-2")

    wait_for_value(lambda: "approve" in reconciler.instance(first)[2], False)
    reconciler.wait_for_instance(second, "ended")
    engine.cancel(first)
    reconciler.wait_for_instance(first, "cancelled")
    assert reconciler.findings() == []


@on_both_dialects
def test_a_running_row_whose_instance_was_cancelled(
    deploy, engine, lockstep, order, outbox, reconciler
):
    process = reconciler.watch(deploy(UserTask("approve")))
    lockstep.start()
    instance = reconciler.submit(process, order)
    reconciler.set_order("not yet submitted", "DRAFT")

    engine.cancel(instance)

    finding = reconciler.wait_for_only("no_instance", order)
    assert (finding["instance_id"], finding["severity"]) == (instance, "critical")
    assert finding["evidence"] == {"status": "RUNNING", "state": "cancelled"}
    assert finding["next_step"].endswith(f"lockstepctl trace {order}")
    assert lockstep.metric("workflow_reconciliation_mismatch_total", kind="no_instance") == 1
    assert len(lockstep.events("finding_opened", kind="no_instance", business_id=order)) == 1
    outbox.start_process(process, order)
    reconciler.wait_until_resolved()


@on_both_dialects
def test_a_finished_row_whose_instance_goes_on(db, deploy, lockstep, order, reconciler):
    process = reconciler.watch(deploy(UserTask("approve")))
    lockstep.start()
    reconciler.submit(process, order)

    reconciler.set_order(order, "DONE")

    finding = reconciler.wait_for_only("instance_outlives_row", order)
    assert finding["evidence"]["waiting"] == ["approve"]
    db.execute(finding["next_step"].partition(": ")[2])
    reconciler.wait_until_resolved()


@on_both_dialects
def test_an_incident_in_a_called_process(app, db, deploy, engine, lockstep, order, reconciler):
    work = app.add(function("perform 1 / 0;"))
    process = reconciler.watch(deploy(Call(work.type), UserTask("approve")))
    lockstep.start()

    instance = reconciler.submit(process, order)

    reconciler.wait_for_only("incident", order)
    reconciler.wait_for_instance(instance, "active", incident=True, waiting=["call1"])
    db.execute(function(""))
    engine.set_retries(work.wait_for_incident().job, 1)
    reconciler.wait_until_resolved()


@on_both_dialects
def test_an_instance_that_another_program_started_counts(
    deploy, engine, launch, lockstep, order, reconciler
):
    process = reconciler.watch(deploy(UserTask("approve")))
    instance = launch(process)
    reconciler.set_order(order, "RUNNING")
    lockstep.start()
    reconciler.outlast_grace()
    assert reconciler.findings() == []

    engine.cancel(instance)

    reconciler.wait_for_only("no_instance", order)


def test_without_history_an_instance_that_is_gone_is_missing(
    deploy, engine, lockstep, order, proxy, reconciler
):
    proxy.on_request(lambda exchange: "/history/" in exchange.path, answer(200, []), times=None)
    process = reconciler.watch(deploy(UserTask("approve")))
    lockstep.start()
    instance = reconciler.submit(process, order)
    reconciler.wait_for_instance(instance, "active", waiting=["approve"])

    engine.cancel(instance)

    assert reconciler.wait_for_only("no_instance", order)["evidence"]["state"] == "missing"
    reconciler.set_order(order, "DONE")
    reconciler.wait_until_resolved()


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_history_that_was_cleaned_up_is_no_finding_for_a_finished_row(
    deploy, engine, launch, lockstep, order, reconciler, stand_in
):
    process = reconciler.watch(deploy(UserTask("approve")))
    lockstep.start()
    instance = reconciler.submit(process, order)
    lockstep.stop()
    reconciler.set_order(order, "DONE")
    engine.cancel(instance)
    stand_in.clean_history(instance)
    launch(deploy(name="later"))

    lockstep.start()

    reconciler.wait_for_instance(instance, "missing")
    reconciler.outlast_grace()
    assert reconciler.findings() == []


def test_ids_and_columns_of_other_kinds(db, deploy, lockstep, outbox, reconciler):
    db.execute("""
        create table "Claims" ("No" bigint primary key, "the state" text);
        insert into "Claims" select n, 'in-review' from generate_series(1, 2500) as n;
        insert into "Claims" values (9000, 'closed')
    """)
    settings = {"id_column": "No", "status_column": "the state", "running": "in-review"}
    process = deploy(UserTask("approve"))
    reconciler.watch(process, table='public."Claims"', finished="closed", **settings)
    outbox.start_process(process, "9000")
    outbox.start_process(process, "no number")

    lockstep.start()

    kinds = "select kind, count(distinct business_id), count(*) from lockstep.findings group by 1"
    expected = [("instance_outlives_row", 1, 1), ("no_instance", 2500, 2500)]
    wait_for_value(lambda: sorted(db.rows(kinds)), expected)
