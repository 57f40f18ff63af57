"""The BPMN that the stand-in runs."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from camunda8.engine import feel
from camunda8.steps import ONE_TASK, answer, launch, refusal, take
from harness.models import Call, Choice, Parallel, Process, Subprocess, Task, Timer, UserTask

CAUGHT = {"NO_STOCK": [UserTask("caught")]}
ANY = {None: [UserTask("any")]}


def test_only_a_changed_model_gets_a_new_version(client):
    first = client.deploy(ONE_TASK)
    assert client.deploy(ONE_TASK) == first
    launch(client, Process("one", [Task("other")]))
    assert take(client, "other")["processDefinitionVersion"] == 2
    assert refusal(client.deploy_file, "broken.bpmn", b"<definitions") == 400


def test_a_join_waits_for_every_branch(client):
    instance = launch(client, Process("p", [Parallel([[Task("a")], [Task("b")], []]), Task("c")]))
    answer(client, take(client, "a"))
    assert client.activate("c") == []
    answer(client, take(client, "b"))
    answer(client, take(client, "c"))
    assert client.finished(instance)


def test_a_timer_wakes_an_open_poll_and_ends_with_its_instance(client):
    model = Process("p", [Timer(0.5), Task("a")])
    client.cancel(launch(client, model))
    started = time.monotonic()
    instance = launch(client, model)
    (job,) = client.activate("a", requestTimeout=30_000)
    assert time.monotonic() - started >= 0.5
    assert job["processInstanceKey"] == instance


@pytest.mark.parametrize("order", ["ASC", "DESC"])
def test_user_tasks_are_paged_by_their_creation_from_a_given_time(client, order):
    model = Process("p", [UserTask("open")])
    for _ in range(5):
        launch(client, model)
        client.settle()
    tasks = client.search("user-tasks")
    since = tasks[2]["creationDate"]
    query = {
        "filter": {"creationDate": {"$gte": since}},
        "sort": [{"field": "creationDate", "order": order}],
    }
    first = client.call("POST", "/user-tasks/search", query | {"page": {"limit": 2}})
    rest = {"page": {"after": first["page"]["endCursor"]}}
    second = client.call("POST", "/user-tasks/search", query | rest)
    assert first["items"] + second["items"] == tasks[2:][:: 1 if order == "ASC" else -1]


def test_a_choice_without_its_variable_is_an_incident(client):
    instance = launch(client, Process("p", [Choice("ok", [UserTask("yes")], [UserTask("no")])]))
    (incident,) = client.search("incidents", errorType="CONDITION_ERROR")
    client.set_variables(instance, {"ok": False})
    client.call("POST", f"/incidents/{incident['incidentKey']}/resolution")
    assert client.user_tasks(instance) == ["no"]


def test_a_loop_makes_a_new_job_each_time_and_maps_its_variables(client):
    instance = launch(client, "loop", done=0, rounds=3)
    jobs = []
    while offered := client.activate("step"):
        jobs += offered
        answer(client, offered[0], variables={"unmapped": True})
    assert [(job["variables"]["round"], job["retries"]) for job in jobs] == [(1, 5), (2, 5), (3, 5)]
    assert len({job["jobKey"] for job in jobs}) == 3
    assert client.variables(instance) == {"done": 3, "rounds": 3}


def test_multi_instance_ends_with_its_last_job(client):
    instance = launch(client, Process("p", [Task("work", each=1001)]))
    first, *others = client.activate("work", maxJobsToActivate=2000)
    assert [job["variables"]["item"] for job in (first, *others)] == list(range(1001))
    assert len(client.search("jobs")) == 1001  # More than a page.
    for job in others:
        answer(client, job)
    assert not client.finished(instance)
    answer(client, first)
    assert client.finished(instance)


def test_a_called_process_takes_and_returns_variables(client):
    client.deploy(ONE_TASK)
    instance = launch(client, Process("p", [Subprocess([Call("one")])]), given=1)
    job = take(client)
    assert (job["variables"], job["rootProcessInstanceKey"]) == ({"given": 1}, instance)
    assert refusal(client.cancel, job["processInstanceKey"]) == 409
    answer(client, job, variables={"result": 2})
    assert client.variables(instance) == {"given": 1, "result": 2}
    assert client.finished(instance)


@pytest.mark.parametrize(
    "model",
    [
        Process("p", [Task("work", catch=ANY | CAUGHT)]),
        Process("p", [Task("work", each=2, catch=CAUGHT)]),
        Process("p", [Subprocess([Task("work", catch={"OTHER": []})], catch=CAUGHT)]),
        Process("p", [Subprocess([Task("work")], handle=CAUGHT, catch=ANY)]),
        Process("p", [Parallel([[Task("work")], [UserTask("sibling")], []])], handle=CAUGHT),
        Process("p", [Call("one", catch={None: [UserTask("caught")]})]),
    ],
)
def test_an_error_goes_to_the_nearest_catcher(client, model):
    client.deploy(ONE_TASK)
    instance = launch(client, model)
    job = take(client, maxJobsToActivate=1)

    answer(client, job, "error", errorCode="NO_STOCK", variables={"missing": 4})

    (task,) = client.search("user-tasks", state="CREATED")
    assert task["elementId"] == "caught"
    assert client.variables(instance) == {"missing": 4}
    assert client.activate("work") == []
    assert answer(client, job) == 404
    client.call("POST", f"/user-tasks/{task['userTaskKey']}/completion")
    assert client.finished(instance)


def test_an_uncaught_error_is_an_incident_and_the_job_comes_back(client):
    launch(client)
    job = take(client)
    assert answer(client, job, "error", errorCode="NO_STOCK") is None
    assert "NO_STOCK" in client.incidents("one")[0].message
    assert answer(client, job) == 409
    client.set_retries(job["jobKey"], 1)
    assert take(client)["jobKey"] == job["jobKey"]


def test_execution_listeners_share_the_element_and_cannot_throw(client):
    instance = launch(client, "listeners")
    before = take(client, "before-work")
    assert (before["kind"], before["listenerEventType"]) == ("EXECUTION_LISTENER", "START")
    assert answer(client, before, "error", errorCode="NO") == 409
    answer(client, before, variables={"local": 1})
    work = take(client)
    assert work["variables"] == {"local": 1}
    assert work["elementInstanceKey"] == before["elementInstanceKey"]
    answer(client, work)
    answer(client, take(client, "after-work"), variables={"result": 2})
    assert client.variables(instance) == {"result": 2}


def test_task_listeners_correct_and_deny_but_set_no_variables(client):
    instance = launch(client, "listeners")
    for job_type in ("before-work", "work", "after-work"):
        answer(client, take(client, job_type))
    creating = take(client, "review-creating")
    denial = {"type": "userTask", "denied": True}
    assert client.user_tasks(instance) == []
    assert answer(client, creating, variables={"a": 1}) == 400
    assert answer(client, creating, result=denial) == 400
    assert answer(client, creating, "error", errorCode="NO") == 409
    answer(client, creating, result={"type": "userTask", "corrections": {"assignee": "clerk"}})
    assert client.count("user-tasks", state="CREATED", assignee="clerk") == 1

    path = f"/user-tasks/{creating['userTask']['userTaskKey']}/completion"
    with ThreadPoolExecutor() as pool:
        for verdict, status in (({"result": denial}, 409), ({}, None)):
            completion = pool.submit(refusal, client.call, "POST", path)
            answer(client, take(client, "review-completing", requestTimeout=60_000), **verdict)
            assert completion.result() == status
    assert client.finished(instance)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("plain", "plain"),
        ('=order.state = "a=b" and not(n >= 3)', True),
        ("=[n * 2, -1, missing.field]", [4, -1, None]),
        ("=missing < 1 or false", None),
        ("=missing != null", False),
    ],
)
def test_expressions(text, value):
    assert feel.parse(text)({"order": {"state": "a=b"}, "n": 2}) == value
