"""What became of jobs, starts and events whose fate no reply told."""

from urllib.parse import urlsplit

import pytest

from e2e.handlers.kinds import Results
from e2e.support.application import function, returning
from e2e.support.inbox import Inbox, handler
from e2e.support.outbox import on_both_dialects
from e2e.support.receiver import Receiver
from e2e.support.reconciler import BACKDATE
from harness.models import Loop, Receive, Task, UserTask
from harness.proxy import answer, drop, hold
from harness.waiting import wait_for_value, wait_until

TRACEPARENT = f"00-{'1' * 32}-{'2' * 16}-01"


def hide(proxy, path):
    return proxy.on_request(lambda exchange: path in exchange.path, answer(200, []), times=None)


def lose_the_answer(app, reconciler, order):
    """The engine completes the job, and Lockstep dies before it hears so."""
    work = app.add()
    reconciler.configure(interval="1h")
    with app.proxy.on_reply(app.proxy.complete, hold):
        app.lockstep.start()
        work.result(work.start(business_key=order))
        app.lockstep.kill()
    reconciler.configure(interval="100ms")
    assert app.record("engine_answer") is None


@on_both_dialects
def test_an_outcome_without_an_answer_is_looked_up(app, lockstep, order, reconciler):
    lose_the_answer(app, reconciler, order)

    lockstep.start()

    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    reconciler.outlast_grace()
    assert reconciler.findings() == []


@pytest.mark.parametrize("history", ["full", "audit"])
def test_a_job_that_was_cancelled_after_its_commit_on_camunda_7(
    app, engine, lockstep, order, outbox, proxy, reconciler, history
):
    if history == "audit":
        hide(proxy, "/history/external-task-log")
    work = app.serve(idempotency_key="key")
    with proxy.on_request(proxy.complete, hold):
        instance = outbox.started(work.type, order, {"key": order})
        proxy.wait_for(proxy.complete)
        engine.cancel(instance)

    finding = reconciler.wait_for_only("orphaned_effect", order)

    assert (finding["subject"], "cancelled") == app.record("job_id", "engine_answer")
    outbox.start_process(work.type, order, {"key": order})
    reconciler.wait_until_resolved()
    assert app.effects() == 1


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_an_orphaned_effect_is_acknowledged_once_and_audited(
    app, db, engine, order, outbox, proxy, reconciler
):
    work = app.serve()
    with proxy.on_request(proxy.complete, hold):
        instance = outbox.started(work.type, order)
        proxy.wait_for(proxy.complete)
        engine.cancel(instance)
    finding = reconciler.wait_for_only("orphaned_effect", order)

    assert reconciler.acknowledge() == [None]

    assert reconciler.acknowledge() == ["it is acknowledged"]
    actions = "select operator, action, subject, business_id, reason from lockstep.operator_actions"
    assert db.rows(actions) == [("ann", "findings ack", str(finding["id"]), order, "refunded")]
    reconciler.outlast_grace()
    assert reconciler.findings() == [("orphaned_effect", order, "acknowledged")]


def test_without_history_a_lost_answer_is_an_unknown_outcome(
    app, lockstep, order, proxy, reconciler
):
    lose_the_answer(app, reconciler, order)
    hide(proxy, "/history/")

    lockstep.start()

    reconciler.wait_for_only("unknown_outcome", order)
    assert app.record("engine_answer") == "unknown"


def test_a_start_that_cannot_be_settled_is_an_unknown_outcome(
    deploy, launch, lockstep, order, outbox, proxy, reconciler
):
    process = deploy(UserTask("approve"))
    launch(process)
    hide(proxy, "/history/")
    proxy.on_request(proxy.start, drop)
    lockstep.configure({"engine": {"settle": "100ms"}})
    lockstep.start()

    event = outbox.start_process(process, order)

    reconciler.wait_for_only("unknown_outcome", order)
    lockstep.ctl("outbox", "skip", event, "--reason", "it never arrived")
    reconciler.wait_until_resolved()


@on_both_dialects
def test_a_start_that_outlasts_the_settle_time_doubles(
    deploy, engine, lockstep, order, outbox, proxy, reconciler
):
    process = deploy(UserTask("approve"))
    lockstep.configure({"engine": {"settle": "100ms"}})
    lockstep.start()
    lost = proxy.on_request(proxy.start, drop)
    linked = outbox.started(process, order)

    (request,) = lost.hits
    engine.call("POST", request.path.removeprefix(urlsplit(engine.url).path), request.request.json)

    finding = reconciler.wait_for_only("duplicate_instance", order)
    (twin,) = set(finding["evidence"]["instances"]) - {linked}
    engine.cancel(twin)
    reconciler.wait_until_resolved()


def test_a_full_pass_finds_a_second_instance_of_a_start_that_was_never_in_doubt(
    deploy, engine, lockstep, order, outbox, reconciler
):
    """As when a failover has lost the record of the first send."""
    process = deploy(UserTask("approve"))
    lockstep.start()
    event = outbox.start_process(process, order)
    outbox.wait_for(event, "delivered")
    engine.start(process, {"lockstepEventId": event}, business_key=order)

    reconciler.full_pass()

    assert reconciler.wait_for_only("duplicate_instance", order)["subject"] == event


def test_a_deferred_job_is_no_orphan_until_it_is_cancelled(app, db, engine, order, reconciler):
    work = app.serve(returning("lockstep.defer(interval '1 hour')"))
    instance = work.start(business_key=order)
    (job,) = wait_until(lambda: db.column("select job_id from lockstep.deferred_jobs"), "the job")
    reconciler.outlast_grace()
    assert reconciler.findings() == []

    engine.cancel(instance)
    db.execute("select lockstep.resolve_job(%s, lockstep.complete())", job)

    reconciler.wait_for_only("orphaned_effect", order)


@on_both_dialects
def test_a_success_for_a_dispatched_job_that_went_between_attempts(
    app, db, engine, lockstep, order, outbox, reconciler
):
    results = Results(lockstep, db)
    with Receiver() as receiver:
        lockstep.configure({"destination runtime": {"type": "http", "url": receiver.url}})
        work = app.serve(None, dispatch="runtime", timeout="200ms", retries=1)
        instance = outbox.started(work.type, order)
        job = work.wait_for_incident().job
    event = results.deliver({"taskId": job, "status": "COMPLETED"})
    results.wait_for(event)
    reconciler.outlast_grace()
    assert reconciler.findings() == []

    engine.cancel(instance)

    assert reconciler.wait_for_only("orphaned_effect", order)["subject"] == job
    assert results.wait_for(event, "ignored")["detail"].startswith("late")


def test_an_expired_message_that_is_retried_keeps_its_correlation_id(
    db, deploy, launch, lockstep, order, outbox, paid, reconciler
):
    lockstep.start()
    event = outbox.send_message(paid, order, ttl="1s")
    reconciler.wait_for_only("outbox_stuck", order)
    correlation = "select correlation_id from lockstep.outbox_history"
    db.execute(
        "update lockstep.outbox_history set correlation_id = %s,"
        " expires_at = expires_at + interval '1 hour'",
        TRACEPARENT,
    )
    launch(deploy(Receive(paid)))

    lockstep.ctl("outbox", "retry", event, "--reason", "its receiver is there now")

    outbox.wait_for(event, "delivered")
    assert db.value(correlation) == TRACEPARENT
    reconciler.wait_until_resolved()


def test_a_key_that_is_reused_within_an_instance(app, order, reconciler):
    again = function("again := true;", arguments="out again boolean", returns="")

    def model(job_type):
        return [Loop("again", [Task(job_type), Receive(app.name("next"))])]

    work = app.serve(again, model=model, idempotency_key="key")
    work.start({"key": order}, business_key=order)
    app.db.execute("select lockstep.send_message(%s, %s)", app.name("next"), order)

    finding = reconciler.wait_for_only("key_reused", order)

    assert "idempotency_key" in finding["next_step"]
    assert app.effects() == 1


@on_both_dialects
def test_a_dead_event_and_not_those_behind_it(deploy, app, lockstep, order, outbox, reconciler):
    lockstep.start()

    event = outbox.start_process(app.name("process"), order)
    outbox.send_message("anything", order)

    assert reconciler.wait_for_only("outbox_stuck", order)["subject"] == event
    deploy(Receive("anything"))
    lockstep.ctl("outbox", "retry", event, "--reason", "deployed")
    reconciler.wait_until_resolved()


def test_an_event_whose_destination_is_away_is_overdue(db, lockstep, outbox, proxy, reconciler):
    def hook(exchange):
        return exchange.path.endswith("/hook")

    lockstep.configure({"destination hooks": {"type": "http", "url": f"{proxy.url}/hook"}})
    lockstep.start()

    with proxy.on_request(hook, answer(503), times=None):
        outbox.publish("hooks", "shipped", "order-1")
        db.execute(BACKDATE)
        assert "overdue" in reconciler.wait_for_only("outbox_stuck", "order-1")["detail"]
        proxy.on_request(hook, answer(204))

    reconciler.wait_until_resolved()


@on_both_dialects
def test_a_callback_with_a_wrong_key_is_uncorrelated(
    db, deploy, engine, lockstep, order, paid, reconciler
):
    engine.start(deploy(Receive(paid)), {"key": f"{order}-right"})
    inbox = Inbox(lockstep, db)
    inbox.add_source(None, message=paid, ttl="1s", event_id="/id")
    lockstep.start()

    inbox.post({"id": "e1", "order": order})

    finding = reconciler.wait_for_only("inbox_uncorrelated", order)
    assert finding["evidence"]["status"] == "expired"
    lockstep.ctl("outbox", "skip", finding["subject"], "--reason", "not one of ours")
    reconciler.wait_until_resolved()


@pytest.mark.parametrize("body", [{"id": "e1", "order": "order-1"}, b"{broken"])
def test_a_dead_inbound_event(db, lockstep, reconciler, body):
    inbox = Inbox(lockstep, db)
    inbox.add_source(handler("perform 1 / 0;"), event_id="/id")
    lockstep.start()

    inbox.post(body)

    finding = reconciler.wait_for_only(
        "inbox_uncorrelated", None if body == b"{broken" else "order-1"
    )
    assert ("inbox skip" if body == b"{broken" else "inbox retry") in finding["next_step"]
    lockstep.ctl("inbox", "skip", finding["evidence"]["event"], "--reason", "a test")
    reconciler.wait_until_resolved()


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_each_correlation_settles_one_accepted_message(
    db, deploy, lockstep, order, outbox, paid, reconciler
):
    lockstep.start()
    first, second = (outbox.send_message(paid, order) for _ in range(2))
    outbox.wait_for(second, "accepted")

    instance = reconciler.submit(deploy(Receive(paid)), order)

    assert outbox.wait_for(first, "delivered")["instance_id"] == instance
    reconciler.wait_for_instance(instance, "ended")
    reconciler.full_pass()
    assert outbox.status(second) == "accepted"
    db.execute("update lockstep.outbox_history set expires_at = now() where id = %s", second)
    outbox.wait_for(second, "late")
    assert reconciler.wait_for_only("outbox_stuck", order)["subject"] == second
