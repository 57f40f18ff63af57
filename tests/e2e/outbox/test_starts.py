"""start_process makes one instance, if and only if its transaction commits."""

import pytest

from camunda8 import Client, StandIn
from e2e.support.application import function
from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.engine import Instance
from harness.models import Choice, Process, UserTask
from harness.waiting import wait_for_value, wait_until

OPEN = UserTask("open")
VARIABLES = {"text": 'é "\\', "n": 7, "big": 2**53 + 1, "ok": True, "lines": [{"sku": "a"}]}


@on_both_dialects
@by_both_routes
def test_a_start_makes_a_linked_instance(db, deploy, engine, lockstep, order, outbox):
    process = deploy(OPEN)
    lockstep.start()

    event = outbox.wait_for(outbox.start_process(process, order, VARIABLES), "delivered")

    instance = event["instance_id"]
    assert engine.instances(process) == [Instance(instance, 1, "active")]
    trace = event["id"].replace("-", "")
    assert engine.variables(instance) == VARIABLES | {
        "lockstepEventId": event["id"],
        "lockstepTraceparent": f"00-{trace}-{trace[16:]}-00",
    }
    assert (event["kind"], event["name"], event["key"]) == ("start", process, order)
    assert (event["payload"], event["attempts"]) == (VARIABLES, 0)
    assert event["enqueued_at"] < event["finished_at"]
    links = (
        "select business_id, process, instance_id, state, event_id::text from lockstep.instances"
    )
    assert db.rows(links) == [(order, process, instance, "active", event["id"])]


@on_both_dialects
@by_both_routes
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_a_slow_transaction_is_neither_sent_early_nor_passed_over(
    deploy, engine, lockstep, order, outbox, ending
):
    process = deploy(OPEN)
    lockstep.start()

    with outbox.transaction() as slow:
        slow.start_process(process, f"{order}-slow")
        quick = outbox.started(process, f"{order}-quick")
        assert [instance.id for instance in engine.instances(process)] == [quick]
        getattr(slow, ending)()
    outbox.start_process(process, f"{order}-last")

    committed = 3 if ending == "commit" else 2
    outbox.wait_for_all(delivered=committed)
    assert len(engine.instances(process)) == committed


@on_both_dialects
def test_the_latest_version_starts_unless_one_is_named(deploy, engine, lockstep, order, outbox):
    deploy(UserTask("old"))
    process = deploy(UserTask("new"))
    lockstep.start()

    assert engine.user_tasks(outbox.started(process, f"{order}-a")) == ["new"]
    assert engine.user_tasks(outbox.started(process, f"{order}-b", version=1)) == ["old"]


@on_both_dialects
def test_a_start_by_message_is_linked_too(app, db, deploy, engine, lockstep, order, outbox):
    process = deploy(OPEN, start_message=app.name("placed"))
    lockstep.start()

    event = outbox.start_process(process, order, {"n": 7}, message=app.name("placed"))

    outbox.wait_for(event, "delivered")
    (instance,) = engine.instances(process)
    assert engine.variables(instance.id)["n"] == 7
    links = "select business_id, instance_id from lockstep.instances"
    wait_for_value(lambda: db.rows(links), [(order, instance.id)])


@on_both_dialects
def test_a_start_message_that_nothing_listens_for_is_not_delivered(
    app, deploy, engine, lockstep, order, outbox
):
    process = deploy(OPEN)
    lockstep.start()

    event = outbox.start_process(process, order, message=app.name("misspelt"))

    wait_until(lambda: outbox.status(event) != "pending", "an answer")
    assert outbox.status(event) in ("dead", "accepted", "unknown")
    assert engine.instances(process) == []


@on_both_dialects
@pytest.mark.parametrize("by_message", [False, True], ids=["by key", "by message"])
def test_a_second_start_is_skipped_while_the_first_runs(
    app, deploy, engine, lockstep, order, outbox, by_message
):
    message = app.name("placed") if by_message else None
    process = deploy(OPEN, start_message=message)
    _, second = (outbox.start_process(process, order, message=message) for _ in range(2))

    lockstep.start()

    assert outbox.wait_for(second, "skipped")["detail"]
    assert len(engine.instances(process)) == 1


@on_both_dialects
def test_a_second_start_goes_ahead_if_the_first_has_ended_behind_our_back(
    db, deploy, engine, lockstep, order, outbox
):
    process = deploy(OPEN)
    lockstep.start()
    first = outbox.started(process, order)
    engine.cancel(first)

    second = outbox.started(process, order)

    states = dict(db.rows("select instance_id, state from lockstep.instances"))
    assert states[second] == "active" != states[first]
    outbox.wait_for(outbox.start_process(process, order), "skipped")


@on_both_dialects
def test_one_business_id_may_run_several_processes(deploy, lockstep, order, outbox):
    for name in ("billing", "shipping"):
        outbox.start_process(deploy(OPEN, name=name), order)

    lockstep.start()

    outbox.wait_for_all(delivered=2)


@on_both_dialects
@pytest.mark.parametrize("unknown", ["process", "version", "engine"])
def test_a_start_of_something_unknown_is_dead_and_says_why(
    app, db, deploy, lockstep, order, outbox, unknown
):
    wrong = {"process": app.name("nothing"), "version": 77, "engine": "elsewhere"}[unknown]
    lockstep.start()

    event = outbox.start_process(**{"process": deploy(OPEN), unknown: wrong}, business_id=order)

    detail = outbox.wait_for(event, "dead")["detail"]
    assert (app.name("process") if unknown == "version" else wrong) in detail
    assert db.rows("select from lockstep.instances") == []


@on_both_dialects
def test_a_handlers_start_leaves_only_with_the_attempt_that_commits(app, deploy, engine, outbox):
    process = deploy(OPEN)
    body = f"perform lockstep.start_process('{process}', 'try-' || attempt); assert attempt > 1;"

    app.serve(function(body)).run()

    outbox.wait_for_all(delivered=1)
    assert app.db.column("select business_id from lockstep.instances") == ["try-2"]
    assert len(engine.instances(process)) == 1


def test_a_start_that_its_model_fails_on_spends_its_attempts(
    deploy, engine, lockstep, order, outbox
):
    lockstep.configure({"outbox": {"retries": 2}})
    process = deploy(Choice("approved", [OPEN]))
    lockstep.start()

    event = outbox.wait_for(outbox.start_process(process, order), "dead")

    assert "approved" in event["detail"]
    assert (event["attempts"], engine.instances(process)) == (2, [])


def test_a_start_waits_out_its_definitions_suspension(
    deploy, engine, lockstep, order, outbox, proxy
):
    process = deploy(OPEN)
    suspension = f"/process-definition/key/{process}/suspended"
    engine.call("PUT", suspension, {"suspended": True})
    lockstep.start()
    event = outbox.start_process(process, order)
    proxy.wait_for(proxy.start, 2)

    engine.call("PUT", suspension, {"suspended": False})

    outbox.wait_for(event, "delivered")
    assert len(engine.instances(process)) == 1


@pytest.mark.parametrize("dots", [".", ".."])
def test_a_name_that_a_url_would_fold_is_dead_and_troubles_nobody(lockstep, order, outbox, dots):
    lockstep.start()

    outbox.start_process(dots, order)
    outbox.complete_user_task(dots)

    outbox.wait_for_all(dead=2)
    assert lockstep.events("engine_refused") == []


def test_a_start_goes_to_its_tenant(app, deploy, engine, lockstep, order, outbox):
    for tenant in ("north", "south"):
        process = deploy(UserTask(tenant), tenant=app.name(tenant))
    lockstep.start()

    for tenant in ("north", "south"):
        instance = outbox.started(process, order, tenant=app.name(tenant))
        assert engine.user_tasks(instance) == [tenant]


@pytest.mark.parametrize("version", ["8.8.0", "8.9.0"])
def test_a_start_goes_to_the_engine_that_it_names(lockstep, order, outbox, version):
    with StandIn(version, tenants=["north"], search_lag=0) as stand_in:
        other = Client(stand_in.url)
        other.deploy(Process("p", [OPEN]), "north")
        lockstep.configure({"engine other": {"type": "camunda8", "url": stand_in.url}})
        lockstep.start()

        instance = outbox.started("p", order, engine="other", tenant="north")

        (found,) = other.search("process-instances", processInstanceKey=instance)
        assert found.get("businessId") == (None if version == "8.8.0" else order)


def test_a_second_start_does_not_take_a_lagging_search_for_an_ended_instance(
    lockstep, order, outbox
):
    with StandIn(search_lag=600) as stand_in:
        other = Client(stand_in.url)
        other.deploy(Process("p", [OPEN]))
        lockstep.configure({"engine other": {"type": "camunda8", "url": stand_in.url}})
        lockstep.start()
        outbox.started("p", order, engine="other")
        second = outbox.start_process("p", order, engine="other")
        wait_until(
            lambda: outbox.event(second)["detail"] or outbox.status(second) != "pending", "a look"
        )

        stand_in.set_search_lag(0)

        outbox.wait_for(second, "skipped")
        assert len(other.instances("p")) == 1
