"""Message start events, messages that do not interrupt, and the reads that an outbox needs."""

import pytest

from camunda8.steps import launch, refusal
from harness.models import Loop, Process, Receive, UserTask

LONG = 600_000
NOTED = {"note": [UserTask("noted")]}
BY_MESSAGE = Process("p", [UserTask("open")], start_message="placed")


def states(client):
    return [instance.state for instance in client.instances("p")]


@pytest.mark.parametrize(
    "model",
    [Process("p", [UserTask("open", NOTED)]), Process("p", [UserTask("open")], on_message=NOTED)],
    ids=["boundary", "event subprocess"],
)
def test_an_event_that_does_not_interrupt_takes_each_message_once(client, model):
    client.publish("note", "A", timeToLive=LONG)
    instance = launch(client, model, key="A")
    client.publish("note", "A", timeToLive=LONG, variables={"n": 2})
    client.publish("note", "B")

    assert client.user_tasks(instance) == ["noted", "noted", "open"]
    assert client.variables(instance) == {"key": "A", "n": 2}


def test_a_boundary_event_stops_listening_with_its_activity(client):
    instance = launch(client, Process("p", [UserTask("open", NOTED), UserTask("next")]), key="A")
    client.call("POST", f"/user-tasks/{client.user_task_id(instance, 'open')}/completion")

    client.publish("note", "A")

    assert client.user_tasks(instance) == ["next"]


def test_a_loop_does_not_take_a_buffered_message_again(client):
    model = Process("p", [Loop("again", [Receive("note", as_task=True)])])
    instance = launch(client, model, key="A")
    client.publish("note", "A", timeToLive=LONG, variables={"again": True})
    assert not client.finished(instance)

    client.publish("note", "A", variables={"again": False})

    assert client.finished(instance)


def test_a_second_start_message_of_a_key_waits_for_the_first_instance_to_end(client):
    client.deploy(BY_MESSAGE)
    for _ in range(2):
        client.publish("placed", "A", timeToLive=LONG)
    (first,) = client.instances("p")

    client.cancel(first.id)

    assert states(client) == ["cancelled", "active"]


def test_start_messages_without_a_key_all_start_but_not_from_before_the_deployment(client):
    client.publish("placed", "", timeToLive=LONG)
    client.deploy(BY_MESSAGE)
    for _ in range(2):
        client.publish("placed", "")

    assert states(client) == ["active", "active"]
    assert refusal(client.start, "p") == 409


def test_instances_are_found_by_the_json_text_of_a_variable(client):
    wanted, _ = (launch(client, mark=mark) for mark in "ab")

    def found(value):
        instances = client.search("process-instances", variables=[{"name": "mark", "value": value}])
        return [instance["processInstanceKey"] for instance in instances]

    assert (found('"a"'), found("a")) == ([wanted], [])


def test_reads_by_key_lag_as_search_does(client, stand_in):
    stand_in.set_search_lag(600)
    instance = launch(client, Process("p", [UserTask("open")]))
    assert refusal(client.call, "GET", f"/process-instances/{instance}") == 404

    stand_in.set_search_lag(0)

    assert client.call("GET", f"/process-instances/{instance}")["state"] == "ACTIVE"
    task = client.user_task_id(instance, "open")
    assert client.call("GET", f"/user-tasks/{task}")["state"] == "CREATED"
