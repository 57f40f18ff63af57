"""A command's answer is held until its process reaches a user task, an end or an incident."""

import os
import signal
import time
import uuid

import pytest

from e2e.support.application import function
from e2e.support.inbox import STREAM, prefer
from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.models import Call, Receive, Task, Timer, UserTask
from harness.proxy import answer, anything, delay
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("wizard")


@on_both_dialects
@by_both_routes
def test_a_start_is_answered_with_the_task_behind_a_job(app, engine, inbox, order):
    work = app.serve(model=lambda job: [Task(job), UserTask("review")])
    body = {"process": work.type, "order": order}

    reply = inbox.command(body, key="k")

    (instance,) = engine.instances(work.type)
    task = engine.user_task_id(instance.id, "review")
    assert reply.status == 201
    assert reply.headers["location"] == (
        f"https://tasks.example.com/review?task={task}&of={instance.id}"
    )
    facts = {"taskId": task, "element": "review", "instanceId": instance.id}
    assert reply.json.items() >= {"result": {"order": order}, **facts}.items()

    assert inbox.command({"taskId": task}, name="next").json["state"] == "ended"
    repeat = inbox.command(body, key="k")
    assert (repeat.status, repeat.json) == (201, reply.json)


@pytest.mark.slow
@on_both_dialects
def test_a_wait_outlasts_a_timer(inbox, lockstep, submission):
    body = submission(Timer(0.5), UserTask("review"))
    lockstep.start()

    assert inbox.command(body, prefer(55)).json["element"] == "review"


@on_both_dialects
def test_a_timeout_an_incident_and_an_end_are_distinct(app, deploy, inbox, lockstep, order, paid):
    broken = app.add(function("raise division_by_zero;"), name="broken")
    processes = [deploy(Receive(paid), name="slow"), broken.type, deploy(name="empty")]
    lockstep.start()
    started = time.monotonic()

    calls = [
        inbox.begin({"process": process, "order": f"{order}-{patience}"}, prefer(patience))
        for process, patience in zip(processes, (1, 30, 31), strict=True)
    ]

    replies = [calls[0].reply()]
    assert 0.95 <= time.monotonic() - started < 15
    replies += [call.reply() for call in calls[1:]]
    assert [(reply.status, reply.json["state"]) for reply in replies] == [
        (202, "pending"),
        (409, "incident"),
        (200, "ended"),
    ]
    assert replies[1].json["instanceId"] == broken.wait_for_incident().instance


@on_both_dialects
def test_what_cannot_be_delivered_is_said_so(app, inbox, lockstep, order, submission):
    inbox.add_command(name="idle", wait="user_task")
    body = submission(UserTask("only"))
    lockstep.start()
    task = {"taskId": inbox.command(body).json["taskId"]}

    second_start = inbox.command(body)
    assert inbox.command(task, name="next").status == 200
    second_completion = inbox.command(task, name="next")
    undeployed = inbox.command({"process": app.name("unknown"), "order": f"{order}-2"})
    nothing_enqueued = inbox.command(name="idle")

    for reply in (second_start, second_completion, undeployed, nothing_enqueued):
        assert (reply.status, reply.json["state"]) == (409, "undelivered")


@on_both_dialects
def test_a_wait_for_one_element_or_the_end_passes_other_tasks(
    engine, inbox, lockstep, order, outbox, submission
):
    inbox.add_command("start_order", name="to-sign", wait="user_task:sign")
    inbox.add_command("start_order", name="to-end", wait="end")
    body = submission(UserTask("review"), UserTask("sign"))
    lockstep.start()
    waits = [
        inbox.command(body | {"order": f"{order}-{name}"}, prefer(0), name=name)
        for name in ("to-sign", "to-end")
    ]
    outbox.wait_for_all(delivered=2)
    instances = [each.id for each in engine.instances(body["process"])]

    def complete(element):
        for instance in instances:
            task = {"taskId": engine.user_task_id(instance, element)}
            assert inbox.command(task, name="next").status in (200, 201)

    complete("review")
    signing = inbox.follow(waits[0]).reply()
    assert (signing.json["element"], "location" in signing.headers) == ("sign", False)
    assert inbox.follow(waits[1], prefer(1)).reply().status == 202
    complete("sign")
    assert inbox.follow(waits[1]).reply().json["state"] == "ended"


@on_both_dialects
def test_a_cancelled_instance_ends_its_wait(engine, inbox, lockstep, outbox, paid, submission):
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    call = inbox.begin(body)
    outbox.wait_for_all(delivered=1)

    engine.cancel(*(each.id for each in engine.instances(body["process"])))

    assert call.reply().json["state"] == "ended"


@pytest.mark.slow
def test_one_slow_answer_does_not_put_off_the_next_look(
    inbox, lockstep, paid, pay, proxy, submission
):
    body = submission(Receive(paid))
    lockstep.start()
    slow = proxy.on_reply(lambda asked: "/history/process-instance" in asked.path, delay(3))
    call = inbox.begin(body, prefer(55))
    wait_until(lambda: slow.hits and slow.hits[0].ended, "the slow answer")

    pay()

    assert call.reply().json["state"] == "ended"
    following = proxy.seen(slow.matcher)[1]
    assert following.started - slow.hits[0].ended < 9


def test_an_incident_in_a_called_process_is_the_callers(app, inbox, lockstep, submission):
    broken = app.serve(function("raise division_by_zero;"))

    assert inbox.command(submission(Call(broken.type))).json["state"] == "incident"


@on_both_dialects
def test_a_stream_says_pending_and_then_the_answer(inbox, lockstep, paid, pay, submission):
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()

    posted = inbox.begin(body, STREAM).events()
    pending = next(posted)
    followed = inbox.send("GET", pending["location"], headers=STREAM).events()
    assert [pending["state"], next(followed)["state"]] == ["pending"] * 2
    pay()

    (task,) = posted
    assert list(followed) == [task]
    assert task["location"].startswith(f"https://tasks.example.com/review?task={task['taskId']}&")
    assert list(inbox.send("GET", pending["location"], headers=STREAM).events())[-1] == task
    ending = inbox.begin({"taskId": task["taskId"]}, STREAM, name="next").events()
    assert [event["state"] for event in ending] == ["pending", "ended"]


def test_a_refused_command_is_a_problem_even_if_a_stream_was_asked_for(inbox, lockstep):
    lockstep.start()

    assert inbox.command({}, STREAM).status == 400
    for token in (uuid.uuid4(), "1", "%27", "x" * 500):
        for headers in ({}, STREAM):
            assert inbox.send("GET", f"/waits/{token}", headers=headers).reply().status == 404


def test_the_time_to_wait_has_a_default_and_a_ceiling(inbox, lockstep, paid, submission):
    inbox.configure(max_wait="1s")
    inbox.add_command("start_order", wait="user_task", wait_for="200ms")
    body = submission(Receive(paid))
    lockstep.start()
    started = time.monotonic()

    calls = [
        inbox.begin(body, {"Prefer": preference}, key="k")
        for preference in (
            None,
            "wait=soon",
            "wait=-1",
            f"wait={10**30}",
            "respond-async, wait=600",
        )
    ]

    assert len({call.reply().headers["location"] for call in calls}) == 1
    assert 0.95 <= time.monotonic() - started < 15


@on_both_dialects
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_retry_after_a_restart_joins_the_same_wait(
    ending, engine, inbox, lockstep, outbox, paid, pay, submission
):
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    first = inbox.begin(body, prefer(120), key="k")
    inbox.wait_for_waiters(1)
    outbox.wait_for_all(delivered=1)

    if ending == "stop":
        assert lockstep.stop() == 0
        assert first.reply().status == 202
    else:
        lockstep.kill()
        with pytest.raises(ConnectionError):
            first.reply()
    lockstep.start()
    retry = inbox.begin(body, key="k")
    inbox.wait_for_waiters(1)
    pay()

    task = retry.reply().json["taskId"]
    (instance,) = engine.instances(body["process"])
    assert task == engine.user_task_id(instance.id, "review")


@on_both_dialects
def test_another_host_finds_a_task_that_came_while_none_was_running(
    engine, inbox, lockstep, other_host, outbox, paid, pay, sent, submission
):
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    pending = inbox.command(body, prefer(0), key="k")
    outbox.wait_for_all(delivered=1)
    os.kill(lockstep.child("reconciler"), signal.SIGSTOP)
    outbox.wait_for(pay(), sent)
    lockstep.kill()

    other = other_host()

    followed = other.follow(pending).reply()
    assert followed.json["taskId"] == engine.user_task_id(followed.json["instanceId"], "review")
    assert other.command(body, key="k").json == followed.json


@on_both_dialects
def test_a_wait_outlasts_its_reconciler_and_an_outage_of_the_engine(
    inbox, lockstep, outbox, paid, pay, proxy, submission
):
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    call = inbox.begin(body, prefer(55))
    outbox.wait_for_all(delivered=1)

    with proxy.on_request(anything, answer(503), times=None) as outage:
        wait_until(
            lambda: any("task" in hit.path and not proxy.fetch(hit) for hit in outage.hits),
            "a look",
        )
    lockstep.kill_child("reconciler")
    pay()

    assert call.reply().json["element"] == "review"


@on_both_dialects
def test_many_waiters_hold_no_connection_and_each_gets_its_own_task(
    db, engine, inbox, lockstep, order, outbox, paid, submission
):
    inbox.add_command(name="plain")
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    orders = [f"{order}-{n}" for n in range(12)]
    calls = {
        key: [inbox.begin(body | {"order": key}, prefer(55), key=key) for _ in range(5)]
        for key in orders
    }
    inbox.wait_for_waiters(60)

    sessions = (
        "select count(*) from pg_stat_activity"
        " where datname = %s and application_name ~ '^lockstep'"
    )
    assert 0 < db.value(sessions, db.name) <= 4 + 1 + 2 + 2  # The pool, outbox, inbox, reconciler.
    assert inbox.command(name="plain").status == 200
    for key in orders:
        outbox.send_message(paid, key)

    for key, waiters in calls.items():
        (task,) = {call.reply().json["taskId"] for call in waiters}
        instance = db.value(
            "select instance_id from lockstep.instances where business_id = %s", key
        )
        assert task == engine.user_task_id(instance, "review")
    inbox.wait_for_waiters(0)
