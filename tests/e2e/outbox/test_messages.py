"""Camunda 8's rules for messages hold on both engines."""

from datetime import timedelta

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.models import Call, Choice, Loop, Parallel, Receive, Task, UserTask
from harness.waiting import wait_for_value, wait_until

OPEN = UserTask("open")
SHORT = timedelta(seconds=2)


@pytest.fixture
def parked(dialect):
    return "waiting" if dialect == "camunda7" else "accepted"


@on_both_dialects
@by_both_routes
@pytest.mark.parametrize("as_task", [False, True], ids=["catch event", "receive task"])
def test_a_message_follows_the_start_of_its_transaction(
    deploy, engine, lockstep, order, outbox, paid, sent, as_task
):
    process = deploy(Receive(paid, as_task))
    bystander = engine.start(process, {"key": f"{order}-2"}, business_key=f"{order}-2")
    lockstep.start()

    with outbox.transaction() as transaction:
        start = transaction.start_process(process, order, {"key": order})
        message = transaction.send_message(paid, order, {"amount": 5})

    outbox.wait_for(message, sent)
    instance = outbox.event(start)["instance_id"]
    assert engine.finished(instance)
    assert engine.variables(instance)["amount"] == 5
    assert not engine.finished(bystander)


@on_both_dialects
def test_early_messages_wait_for_their_receiver_and_arrive_in_order(
    app, db, launch, lockstep, order, outbox, paid, parked
):
    work = app.add(
        "create function note(job lockstep.job, n int) returns void language sql"
        " as 'select leave_effect(job, n::text)'",
        model=lambda job: [Loop("again", [Receive(paid), Task(job)])],
    )
    lockstep.start()
    for n in range(4):
        outbox.send_message(paid, order, {"n": n, "again": n < 3})
    outbox.wait_for_all(**{parked: 4})

    work.result(launch(work.type))

    assert db.column("select note from effects order by id") == list("0123")


@on_both_dialects
def test_a_message_reaches_one_instance_of_a_process_across_its_versions(
    deploy, engine, launch, lockstep, order, outbox, paid, sent
):
    launch(deploy(Receive(paid)))
    process = deploy(Receive(paid, as_task=True))
    launch(process)
    launch(process)
    lockstep.start()

    for messages in (1, 2):
        outbox.wait_for(outbox.send_message(paid, order), sent)
        assert engine.count_finished(process) == messages


@on_both_dialects
def test_a_message_reaches_every_process_that_waits(
    deploy, engine, launch, lockstep, order, outbox, paid, sent
):
    processes = [deploy(Receive(paid), name=name) for name in ("billing", "shipping", "loyalty")]
    for process in processes * 2:
        launch(process)
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order), sent)

    assert [engine.count_finished(process) for process in processes] == [1, 1, 1]


@on_both_dialects
def test_a_message_reaches_one_of_two_branches_that_wait(
    deploy, engine, launch, lockstep, order, outbox, paid, sent
):
    instance = launch(deploy(Parallel([[Receive(paid), UserTask(name)] for name in "ab"])))
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order), sent)

    assert len(engine.user_tasks(instance)) == 1


@on_both_dialects
def test_a_message_reaches_a_called_process(
    deploy, engine, launch, lockstep, order, outbox, paid, sent
):
    instance = launch(deploy(Call(deploy(Receive(paid), name="called"))))
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order), sent)

    assert engine.finished(instance)


@on_both_dialects
def test_a_variable_can_stand_for_the_business_key(
    deploy, engine, lockstep, order, outbox, paid, sent
):
    process = deploy(Receive(paid))
    decoy = engine.start(process, {"key": "other"}, business_key=f"{order}-invoice")
    wanted = engine.start(process, {"key": f"{order}-invoice"}, business_key=order)
    lockstep.start()

    event = outbox.send_message(
        paid, f"{order}-invoice", correlation_variable="key", business_id=order
    )

    assert outbox.wait_for(event, sent)["business_id"] == order
    assert (engine.finished(wanted), engine.finished(decoy)) == (True, False)


@on_both_dialects
def test_a_key_of_digits_finds_a_variable_that_is_a_number(
    deploy, engine, lockstep, outbox, paid, sent
):
    instance = engine.start(deploy(Receive(paid)), {"key": 42})
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, "42", correlation_variable="key"), sent)

    assert engine.finished(instance)


def test_a_message_stays_within_its_tenant(app, deploy, engine, lockstep, order, outbox, paid):
    tenants = [None, app.name("north"), app.name("south")]
    instances = [
        engine.start(deploy(Receive(paid), tenant=tenant), business_key=order, tenant=tenant)
        for tenant in tenants
    ]
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, tenant=tenants[1]), "delivered")

    assert [engine.finished(instance) for instance in instances] == [False, True, False]


@on_both_dialects
def test_odd_characters_in_names_and_keys_correlate(
    deploy, engine, lockstep, order, outbox, paid, sent
):
    name, key = f"{paid} é?&%+", f'{order} é/?&%_,"'
    instance = engine.start(deploy(Receive(name)), {"key": key}, business_key=key)
    lockstep.start()

    outbox.wait_for(outbox.send_message(name, key), sent)

    assert engine.finished(instance)


@on_both_dialects
def test_a_parked_message_holds_back_neither_other_names_nor_the_start(
    app, deploy, engine, lockstep, order, outbox, paid
):
    process = deploy(Receive(app.name("checked")), Receive(paid))
    outbox.send_message(paid, order)
    outbox.send_message(app.name("checked"), order)
    outbox.start_process(process, order, {"key": order})

    lockstep.start()

    wait_for_value(lambda: engine.count_finished(process), 1)


@on_both_dialects
def test_a_message_whose_time_ran_out_before_it_left_is_never_sent(
    db, deploy, engine, launch, lockstep, order, outbox, paid
):
    instance = launch(deploy(Receive(paid)))
    event = outbox.send_message(paid, order, ttl=timedelta(seconds=1))
    overdue = "select expires_at < now() from lockstep.outbox_events"
    wait_until(lambda: db.value(overdue), "the ttl to pass")

    lockstep.start()

    outbox.wait_for(event, "expired")
    assert not engine.finished(instance)


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_camunda8_buffers_a_message_for_what_is_left_of_its_ttl(
    lockstep, order, outbox, paid, proxy
):
    lockstep.start()

    event = outbox.send_message(paid, order, ttl=timedelta(minutes=10))

    outbox.wait_for(event, "accepted")
    (publication,) = proxy.seen(proxy.message)
    assert 540_000 < publication.request.json["timeToLive"] <= 600_000
    assert event in publication.request.json["messageId"]


def test_a_message_for_nobody_expires_is_counted_and_can_be_sent_again(
    deploy, engine, launch, lockstep, order, outbox, paid
):
    lockstep.start()
    event = outbox.send_message(paid, order, ttl=SHORT)

    expired = outbox.wait_for(event, "expired")

    assert expired["finished_at"] >= expired["expires_at"]
    wait_for_value(lambda: lockstep.metric("lockstep_outbox_events_total", status="expired"), 1)
    assert lockstep.events("event_delivered") == []
    instance = launch(deploy(Receive(paid)))
    lockstep.ctl("outbox", "retry", event, "--reason", "the order is there now")
    outbox.wait_for(event, "delivered")
    assert engine.finished(instance)


def test_a_message_that_expires_behind_another_is_counted_too(lockstep, order, outbox, paid):
    outbox.send_message(paid, order)
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, ttl=SHORT), "expired")

    lockstep.wait_for_event("event_expired")
    assert lockstep.metric("lockstep_outbox_events_total", status="expired") == 1


def test_a_message_for_an_instance_that_has_ended_is_late(
    deploy, launch, lockstep, order, outbox, paid
):
    launch(deploy())
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, ttl=SHORT), "late")


def test_lateness_goes_by_the_same_key_and_tenant_as_delivery(
    app, deploy, engine, lockstep, outbox, paid
):
    variable = app.name("key")
    engine.start(deploy(), {variable: 42})
    lockstep.start()
    options = {"correlation_variable": variable, "ttl": SHORT}

    own = outbox.send_message(paid, "42", **options)
    foreign = outbox.send_message(paid, "42", tenant=app.name("north"), **options)

    outbox.wait_for(own, "late")
    outbox.wait_for(foreign, "expired")


def test_a_slash_in_a_name_is_named_as_what_camunda7_refuses(
    deploy, launch, lockstep, order, outbox, paid
):
    launch(deploy(Receive(f"{paid}/a")))
    lockstep.start()

    event = outbox.wait_for(outbox.send_message(f"{paid}/a", order), "dead")

    assert "takes no /" in str(event)


def test_a_message_that_a_running_instance_never_waits_for_is_not_late(
    deploy, launch, lockstep, order, outbox, paid
):
    launch(deploy(name="ended"))
    launch(deploy(OPEN))
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, ttl=SHORT), "expired")


def test_a_message_does_not_start_an_instance_on_camunda7(
    deploy, engine, lockstep, order, outbox, paid
):
    process = deploy(OPEN, start_message=paid)
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, ttl=SHORT), "expired")

    assert engine.instances(process) == []


def test_a_message_waits_out_a_suspension(deploy, engine, launch, lockstep, order, outbox, paid):
    instance = launch(deploy(Receive(paid)))
    engine.call("PUT", f"/process-instance/{instance}/suspended", {"suspended": True})
    lockstep.start()
    event = outbox.send_message(paid, order)
    wait_until(lambda: outbox.event(event)["detail"] or outbox.status(event) != "pending", "a try")

    engine.call("PUT", f"/process-instance/{instance}/suspended", {"suspended": False})

    outbox.wait_for(event, "delivered")
    assert engine.finished(instance)


def test_a_message_that_its_process_cannot_digest_ends_dead(
    deploy, engine, launch, lockstep, order, outbox, paid
):
    lockstep.configure({"outbox": {"retries": 2}})
    instance = launch(deploy(Receive(paid), Choice("missing", [OPEN])))
    lockstep.start()

    event = outbox.send_message(paid, order)

    outbox.wait_for(event, "dead")
    engine.set_variables(instance, {"missing": True})
    lockstep.ctl("outbox", "retry", event, "--reason", "the variable is set")
    outbox.wait_for(event, "delivered")
    assert engine.user_tasks(instance) == ["open"]
