"""What a trace says about events and callbacks, and that the help it names does help."""

import pytest

from e2e.support.inbox import handler
from e2e.support.outbox import on_both_dialects
from harness.models import Receive, UserTask
from harness.waiting import wait_for_value, wait_until


@pytest.fixture
def payments(app, inbox, paid):
    """Callbacks that become the message `paid`, by their key."""
    inbox.add_source(None, message=paid, correlation_key="/key")
    app.lockstep.start()
    return inbox


@on_both_dialects
def test_a_duplicate_an_early_and_a_late_callback(
    app, orders, order, operator, deploy, paid, payments, outbox, engine
):
    instance = orders.place(deploy(UserTask("confirm"), Receive(paid), UserTask("pack")), order)
    payments.store("first", order, key=order)
    assert payments.post({"id": "first", "order": order, "key": order}).status == 200

    trace = operator.wait_for("first", "early_callback")
    assert trace.document["business_id"] == order
    assert trace.kinds == ["duplicate_callback", "waiting_for_person", "early_callback"]

    operator.follow(*trace["waiting_for_person"]["help"])
    wait_for_value(lambda: engine.user_tasks(instance), ["pack"])
    wait_for_value(lambda: operator.trace(order).kinds[-1], "waiting_for_person")

    outbox.complete_user_task(engine.user_task_id(instance, "pack"))
    wait_until(lambda: engine.finished(instance), "the end")
    app.lockstep.ctl("reconcile")
    assert operator.trace(order).kinds == ["duplicate_callback", "early_callback", "finished"]
    payments.store("second", order, key=order)
    assert operator.wait_for(order, "late_callback").problems == ["late_callback"]


@on_both_dialects
def test_wrongly_keyed_callbacks(app, orders, order, operator, deploy, paid, payments, engine):
    instance = orders.place(deploy(Receive(paid)), order)
    assert operator.wait_for(order, "waiting_for_message").kinds == ["waiting_for_message"]

    payments.store("stray", f"{order}x", key=f"{order}x")
    assert operator.wait_for("stray", "wrong_key").kinds == ["wrong_key"]
    assert f"its key {order}x" in operator.wait_for(order, "wrong_key")["wrong_key"]["why"]

    payments.store("own", order, key="payment-7")
    wait_for_value(lambda: operator.trace(order).problems, ["wrong_key"])
    diagnosis = operator.trace(order)["wrong_key"]
    assert f"has the key payment-7, and the process waits for {order}" in diagnosis["why"]

    operator.follow(*diagnosis["help"])
    wait_until(lambda: engine.finished(instance), "the end")


@on_both_dialects
def test_a_message_that_expired_too_early_is_sent_again(
    app, orders, order, operator, deploy, paid, outbox, engine
):
    app.lockstep.configure({"engine": {"settle": "1s"}})
    app.lockstep.start()
    instance = orders.place(deploy(UserTask("confirm"), Receive(paid)), order)
    message = outbox.send_message(paid, order, {}, "1 second")

    def expired():
        app.lockstep.ctl("reconcile")
        return outbox.status(message) == "expired"

    wait_until(expired, "its expiry")
    outbox.complete_user_task(engine.user_task_id(instance, "confirm"))
    wait_for_value(lambda: operator.trace(order).waits, [("message", "receive1")])

    trace = operator.trace(order)
    assert trace.kinds == trace.problems == ["early_callback"]
    operator.follow(*trace["early_callback"]["help"])
    wait_until(lambda: engine.finished(instance), "the end")


def test_a_dead_start_and_the_event_that_it_blocks(app, order, operator, outbox, deploy, paid):
    app.lockstep.start()
    start = outbox.start_process(app.name("process"), order)
    outbox.wait_for(start, "dead")
    message = outbox.send_message(paid, order)

    trace = operator.trace(message)
    assert trace.problems == ["blocked_event", "stuck_event"]
    assert trace["blocked_event"]["help"] == trace["stuck_event"]["help"]

    deploy(Receive(paid))
    operator.follow(trace["stuck_event"]["help"][0])
    outbox.wait_for(message, "delivered")
    assert operator.trace(order).kinds == ["early_callback", "finished"]


def test_a_dead_callback_and_the_one_that_it_blocks(app, order, operator, inbox):
    inbox.add_source(handler("if event.body ? 'broken' then raise check_violation; end if;"))
    app.lockstep.start()
    inbox.wait_for(inbox.store("-first; $(echo 'x')", order, broken=True), "dead")
    inbox.store("second", order)

    trace = operator.trace("second")
    assert trace.problems == ["stuck_event", "blocked_event"]

    operator.follow(trace["blocked_event"]["help"][1])
    inbox.wait_for("second")
    assert operator.trace(order).kinds == ["finished"]


def test_a_long_outbox_is_searched_by_key_and_says_so(app, order, operator, outbox):
    outbox.start_process("process", order)
    app.db.execute(
        "select count(lockstep.publish('hooks', 'x', n::text)) from generate_series(0, 20000) n"
    )

    trace = operator.trace(order)

    assert (trace.entries, trace.kinds) == ([("start", "pending")], ["pending_event"])
    assert "by key only" in trace.document["limits"][0]


@pytest.mark.parametrize("others", [0, 20_000])
def test_a_backlog_for_one_destination_does_not_hide_an_event_for_the_engine(
    app, order, operator, others, outbox
):
    publish = "select count(lockstep.publish('hooks', 'x', {})) from generate_series(1, {}) n"
    app.db.execute(publish.format("n::text", others))
    app.db.execute(publish.format("%s", 300), order)
    start = outbox.start_process("process", order)

    trace = operator.trace(order)

    assert (len(trace.entries), trace.entries[-1]) == (201, ("start", "pending"))
    assert any(str(start) in diagnosis["why"] for diagnosis in trace.diagnoses)
