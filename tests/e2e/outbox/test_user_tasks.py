"""complete_user_task completes its task once."""

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.models import UserTask
from harness.proxy import drop
from harness.waiting import wait_until

pytestmark = on_both_dialects


@pytest.fixture
def instance(deploy, launch, lockstep):
    lockstep.start()
    return launch(deploy(UserTask("approve"), UserTask("next")))


@pytest.fixture
def task(engine, instance):
    return engine.user_task_id(instance, "approve")


@by_both_routes
def test_the_first_completion_wins(engine, instance, order, outbox, task):
    first = outbox.complete_user_task(task, {"approved": True}, order)
    second = outbox.complete_user_task(task, {"approved": False}, order)

    outbox.wait_for(second, "late")

    assert outbox.wait_for(first, "delivered")["business_id"] == order
    assert engine.user_tasks(instance) == ["next"]
    assert engine.variables(instance)["approved"] is True


def test_a_task_of_a_cancelled_instance_is_late(engine, instance, outbox, task):
    engine.cancel(instance)

    outbox.wait_for(outbox.complete_user_task(task), "late")


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_lost_completion_ends_delivered(engine, instance, outbox, proxy, task, lost):
    rule = getattr(proxy, f"on_{lost}")(proxy.user_task, drop)

    outbox.wait_for(outbox.complete_user_task(task), "delivered")

    assert len(rule.hits) == 1
    assert engine.user_tasks(instance) == ["next"]


def test_a_lost_completion_of_a_task_that_is_cancelled_meanwhile_is_late(
    engine, instance, outbox, proxy, task
):
    def cancel_and_drop(exchange):
        engine.cancel(instance)
        drop(exchange)

    proxy.on_request(proxy.user_task, cancel_and_drop)

    outbox.wait_for(outbox.complete_user_task(task), "late")


def test_a_task_id_cannot_name_another_endpoint(engine, instance, outbox, task):
    event = outbox.complete_user_task(f"x/../{task}")

    wait_until(lambda: outbox.status(event) in ("dead", "late"), "a refusal")
    assert engine.user_tasks(instance) == ["approve"]
