"""cancel_process stops the linked instance, or the start that has not left."""

from datetime import UTC, datetime, timedelta

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.models import Call, UserTask
from harness.proxy import answer, drop, hold

pytestmark = on_both_dialects

OPEN = UserTask("open")


def states(engine, process):
    return sorted(instance.state for instance in engine.instances(process))


@by_both_routes
def test_only_the_linked_instance_is_cancelled(db, deploy, engine, lockstep, order, outbox):
    called = deploy(OPEN, name="called")
    process, other = deploy(Call(called)), deploy(OPEN, name="other")
    lockstep.start()
    instance = outbox.started(process, order)
    outbox.started(process, f"{order}-2")
    outbox.started(other, order)

    outbox.wait_for(outbox.cancel_process(process, order), "delivered")

    assert states(engine, process) == states(engine, called) == ["active", "cancelled"]
    assert states(engine, other) == ["active"]
    cancelled = "select instance_id from lockstep.instances where state = 'cancelled'"
    assert db.column(cancelled) == [instance]


def test_a_start_that_has_not_left_never_does(deploy, engine, lockstep, order, outbox):
    process = deploy(OPEN)
    lockstep.start()
    start = outbox.start_process(process, order, not_before=datetime.now(UTC) + timedelta(days=1))

    outbox.wait_for(outbox.cancel_process(process, order), "delivered")

    assert outbox.status(start) == "skipped"
    assert engine.instances(process) == []


def test_a_start_cancelled_in_its_own_transaction_leaves_nothing_running(
    deploy, engine, lockstep, order, outbox
):
    process = deploy(OPEN)
    lockstep.start()

    with outbox.transaction() as transaction:
        transaction.start_process(process, order)
        cancel = transaction.cancel_process(process, order)

    outbox.wait_for(cancel, "delivered")
    assert "active" not in states(engine, process)


def test_a_start_on_its_way_is_cancelled_when_it_has_arrived(
    catch_up, deploy, engine, lockstep, order, outbox, proxy
):
    process = deploy(OPEN)
    lockstep.start()
    with proxy.on_request(proxy.start, hold):
        outbox.start_process(process, order)
        proxy.wait_for(proxy.start)
        cancel = outbox.cancel_process(process, order)
        catch_up()
        assert outbox.status(cancel) == "pending"

    outbox.wait_for(cancel, "delivered")
    assert states(engine, process) == ["cancelled"]


@pytest.mark.parametrize("fault", [drop, answer(503, html="upstream reset")], ids=["drop", "503"])
def test_a_start_whose_reply_was_lost_does_not_count_as_unsent(
    deploy, engine, lockstep, order, outbox, proxy, fault
):
    process = deploy(OPEN)
    proxy.on_reply(proxy.start, fault)
    lockstep.start()
    outbox.start_process(process, order)
    proxy.wait_for(proxy.start)

    outbox.wait_for(outbox.cancel_process(process, order), "delivered")

    assert states(engine, process) == ["cancelled"]


def test_a_start_after_a_cancellation_is_not_touched_by_it(deploy, engine, lockstep, order, outbox):
    process = deploy(OPEN)
    lockstep.start()
    outbox.started(process, order)

    with outbox.transaction() as transaction:
        transaction.cancel_process(process, order)
        transaction.start_process(process, order)

    outbox.wait_for_all(delivered=3)
    assert states(engine, process) == ["active", "cancelled"]


def test_without_a_link_there_is_nothing_to_cancel(deploy, engine, launch, lockstep, order, outbox):
    process = deploy(OPEN)
    launch(process)
    lockstep.start()

    assert outbox.wait_for(outbox.cancel_process(process, order), "skipped")["detail"]

    assert states(engine, process) == ["active"]


def test_cancelling_an_instance_that_has_ended_is_late(db, deploy, lockstep, order, outbox):
    process = deploy()
    lockstep.start()
    outbox.started(process, order)

    outbox.wait_for(outbox.cancel_process(process, order), "late")

    assert db.value("select state from lockstep.instances") == "ended"


def test_a_cancellation_passes_a_dead_event(app, deploy, engine, lockstep, order, outbox):
    process = deploy(OPEN)
    lockstep.start()
    outbox.started(process, order)
    dead = outbox.start_process(app.name("nothing"), order)
    outbox.wait_for(dead, "dead")
    blocked = outbox.start_process(deploy(OPEN, name="other"), order)

    outbox.wait_for(outbox.cancel_process(process, order), "delivered")

    assert states(engine, process) == ["cancelled"]
    assert (outbox.status(dead), outbox.status(blocked)) == ("dead", "pending")


def test_a_start_does_not_overtake_a_cancellation_that_passed_a_dead_event(
    app, catch_up, deploy, engine, lockstep, order, outbox, proxy
):
    process = deploy(OPEN)
    lockstep.start()
    outbox.started(process, order)
    outbox.wait_for(dead := outbox.start_process(app.name("nothing"), order), "dead")

    with proxy.on_request(proxy.cancel, hold):
        outbox.cancel_process(process, order)
        restart = outbox.start_process(process, order)
        proxy.wait_for(proxy.cancel)
        lockstep.ctl("outbox", "skip", dead, "--reason", "a mistake")
        catch_up()

    outbox.wait_for(restart, "delivered")
    assert states(engine, process) == ["active", "cancelled"]


def test_a_cancellation_whose_reply_was_lost_was_not_late(
    deploy, engine, lockstep, order, outbox, proxy
):
    process = deploy(OPEN)
    lost = proxy.on_reply(proxy.cancel, drop)
    lockstep.start()
    outbox.started(process, order)

    outbox.wait_for(outbox.cancel_process(process, order), "delivered")

    assert len(lost.hits) == 1
    assert states(engine, process) == ["cancelled"]
