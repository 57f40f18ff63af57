"""Execution and task listeners are jobs that may not do all that a task may."""

import pytest

from e2e.support.application import function, returning
from harness.models import Task, UserTask
from harness.waiting import wait_for_value

NOTE_HEADERS = function("update effects set note = job.headers where job_id = job.job_id;")


def listened_task(job):
    return [Task(job, listeners={"start": job, "end": job})]


def listened_user_task(job):
    return [UserTask("review", listeners={"creating": job})]


def noted_headers(db):
    return db.column("select note::jsonb from effects order by id")


def test_a_task_and_its_listeners_are_separate_jobs(app, db):
    work = app.serve(NOTE_HEADERS, model=listened_task)
    work.start()

    work.assert_done_once(3, instances=1)

    assert noted_headers(db) == [
        {"lockstep:listener": "execution", "lockstep:event": "START"},
        {},
        {"lockstep:listener": "execution", "lockstep:event": "END"},
    ]


def test_an_idempotency_key_does_not_merge_a_task_with_its_listeners(app):
    work = app.serve(idempotency_key="orderId", model=listened_task)

    work.run({"orderId": "A"})
    work.run({"orderId": "A"})

    assert app.effects() == 3


def test_an_execution_listener_sets_variables(app):
    task = app.add("create function echo(attempt int, out seen int) return attempt", name="task")
    work = app.serve(model=lambda job: [Task(task.type, listeners={"start": job})])

    assert work.run()["seen"] == 1


def test_a_task_listener_learns_of_its_user_task(app, db, engine):
    instance = app.serve(NOTE_HEADERS, model=listened_user_task).start()

    wait_for_value(lambda: engine.user_tasks(instance), ["review"])

    (task,) = engine.search("user-tasks", processInstanceKey=instance)
    (headers,) = noted_headers(db)
    assert (headers["lockstep:listener"], headers["lockstep:event"]) == ("task", "CREATING")
    assert headers["lockstep:userTask"]["userTaskKey"] == task["userTaskKey"]


@pytest.mark.parametrize(
    ("model", "outcome", "reason"),
    [
        (listened_user_task, """lockstep.complete('{"a": 1}')""", "variables"),
        (listened_user_task, "lockstep.bpmn_error('NO')", "BPMN error"),
        (listened_task, "lockstep.bpmn_error('NO')", "BPMN error"),
    ],
)
def test_what_a_listener_may_not_do_is_an_incident(app, proxy, model, outcome, reason):
    work = app.serve(returning(outcome), model=model)
    work.start()

    message = work.wait_for_incident().message

    assert all(word in message for word in ("committed", "listener", reason))
    assert app.effects() == 1
    assert proxy.seen(proxy.complete) + proxy.seen(proxy.bpmn_error) == []
