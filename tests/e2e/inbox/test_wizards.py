"""Complete a task and wait: the answer is the task that follows, wherever it is."""

import pytest

from e2e.support.inbox import prefer
from e2e.support.outbox import on_both_dialects
from harness.models import Call, Fork, Loop, Parallel, Receive, UserTask
from harness.waiting import holds_for

pytestmark = pytest.mark.usefixtures("wizard")

on_every_version = pytest.mark.parametrize(
    ("dialect", "stand_in"),
    [("camunda7", {}), ("camunda8", {"version": "8.8.0"}), ("camunda8", {"version": "8.9.0"})],
    indirect=["stand_in"],
    ids=["7", "8.8", "8.9"],
)


def complete(inbox, task, headers={}):
    return inbox.command({"taskId": task["taskId"]}, headers, name="next")


@on_every_version
def test_a_wizard_leads_into_called_processes_and_out_again(
    deploy, engine, inbox, lockstep, stand_in, submission
):
    inner = deploy(UserTask("one"), UserTask("two"), name="inner")
    middle = deploy(Call(inner, bare=True), UserTask("three"), name="middle")
    last = deploy(UserTask("five"), name="last")
    body = submission(Call(middle, bare=True), UserTask("four"), Call(last, bare=True))
    lockstep.start()
    bystander = engine.start(body["process"])

    reply = inbox.command(body)
    elements = []
    while reply.status == 201 and len(elements) < 6:
        elements.append(reply.json["element"])
        reply = complete(inbox, reply.json)

    assert (elements, reply.json["state"]) == (["one", "two", "three", "four", "five"], "ended")
    assert engine.finished(reply.json["instanceId"])
    assert not engine.finished(bystander)


@on_both_dialects
def test_a_task_that_was_open_before_is_not_the_next(
    engine, inbox, launch, deploy, lockstep, paid, pay
):
    lockstep.start()
    instance = launch(
        deploy(Fork([UserTask("aside")]), UserTask("first"), Receive(paid), UserTask("second"))
    )

    pending = complete(inbox, {"taskId": engine.user_task_id(instance, "first")}, prefer(1))
    pay()

    assert inbox.follow(pending).reply().json["element"] == "second"


@on_both_dialects
def test_a_loop_gives_a_new_task_each_time(deploy, engine, inbox, lockstep):
    lockstep.start()
    instance = engine.start(deploy(Loop("again", [UserTask("edit")])), {"again": True})
    task = {"taskId": engine.user_task_id(instance, "edit")}

    for _ in range(4):
        task = complete(inbox, task).json
        assert task["taskId"] == engine.user_task_id(instance, "edit")


@on_both_dialects
@pytest.mark.parametrize("older_task", ["announced", "unannounced"])
def test_a_message_is_answered_with_the_task_that_follows_it(
    engine, inbox, lockstep, older_task, order, outbox, paid, submission
):
    send = f"""
        create function pay(p_order text) returns void language sql
        as $$ select lockstep.send_message('{paid}', p_order, business_id => p_order) $$
    """
    inbox.add_command(send, name="pay", wait="user_task")
    body = submission(Fork([UserTask("aside")]), Receive(paid), UserTask("ship"))
    lockstep.start()
    if older_task == "announced":
        assert inbox.command(body).json["element"] == "aside"
    else:
        instance = outbox.started(body["process"], order, {"key": order})
        # Only its age tells it from a new task, and clocks may differ by 100 ms.
        assert holds_for(0.2, lambda: engine.user_tasks(instance) == ["aside"])

    assert inbox.command({"order": order}, name="pay").json["element"] == "ship"


@pytest.mark.parametrize("dialect", ["camunda8"])
@pytest.mark.parametrize("stand_in", [{"version": "8.8.0"}, {"version": "8.9.0"}], indirect=True)
def test_a_search_that_lags_never_gives_the_first_task_again(
    deploy, inbox, lockstep, outbox, stand_in, submission
):
    body = submission(UserTask("first"), Call(deploy(UserTask("second"), name="called")))
    lockstep.start()
    stand_in.set_search_lag(600)
    unseen = inbox.command(body, prefer(1))
    stand_in.set_search_lag(0)
    first = inbox.follow(unseen).reply().json

    stand_in.set_search_lag(600)
    pending = complete(inbox, first, prefer(0))
    outbox.wait_for_all(delivered=2)
    assert inbox.follow(pending, prefer(1)).reply().status == 202
    stand_in.set_search_lag(0)

    assert inbox.follow(pending).reply().json["element"] == "second"


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_a_task_is_found_behind_more_than_a_page_of_others(
    deploy, engine, inbox, lockstep, outbox, paid, pay, sent, stand_in, submission
):
    crowd = deploy(Parallel([[UserTask(f"other{n}")] for n in range(110)]), name="crowd")
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    call = inbox.begin(body, prefer(55))
    outbox.wait_for_all(delivered=1)

    stand_in.set_search_lag(600)
    for _ in range(10):
        engine.start(crowd)
    outbox.wait_for(pay(), sent)
    stand_in.set_search_lag(0)

    assert call.reply().json["element"] == "review"
