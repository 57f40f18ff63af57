"""A job goes to the jobs topic, its result comes from the results topic, and the engine has it."""

from datetime import UTC, datetime, timedelta

import pytest

from e2e.support.brokers import on_kafka
from e2e.support.connectors import bpmn_error, completed, failed, route
from e2e.support.outbox import on_both_dialects
from harness.broker import Message
from harness.models import Task, UserTask
from harness.waiting import holds_for, wait_for_value, wait_until

HEADERS = route("payments", "charge", "2") | {"note": "é"}
USED = "processed"


def assert_ignored(ending, reason):
    status, detail = ending
    assert (status, detail[: len(reason)]) == ("ignored", reason), detail


@on_both_dialects
def test_a_job_goes_round(db, loop, order):
    work = loop.serve(
        model=lambda job: [Task(job, id="charge", headers=HEADERS)],
        variables="amount, items, order",
        business_id="order",
        timeout="5m",
    )
    named = {"amount": 42.5, "items": [{"sku": "é"}], "order": order}
    instance = work.start(named | {"card": "not asked for"})

    job = loop.job()

    (held,) = work.jobs()
    due = datetime.fromisoformat(job.pop("lockExpirationTime")) - datetime.now(UTC)
    assert timedelta(minutes=4) < due <= timedelta(minutes=5)
    assert job.pop("idempotencyKey")
    assert (
        job.items()
        >= {
            "taskId": held.id,
            "processInstanceId": instance,
            "businessKey": order,
            "activityId": "charge",
            "retries": 3,
            "connector": "payments",
            "action": "charge",
            "version": "2",
            "variables": named,
            "extensionProperties": HEADERS,
        }.items()
    )
    headers = loop.jobs.received()[0].headers
    assert (headers["Lockstep-Key"], headers["Lockstep-Event-Type"]) == (held.id, work.type)

    status, _ = loop.send(completed(job, receipt="r-1", fee=0.25) | {"unknownField": 1})

    assert status == USED
    assert work.result(instance).items() >= {"receipt": "r-1", "fee": 0.25}.items()
    assert db.rows("select job_id, note from effects") == [(held.id, "r-1")]
    assert (len(loop.jobs.received()), loop.dead_letters.received()) == (1, [])


@on_kafka
@on_both_dialects
def test_a_bpmn_error_takes_the_error_path(app, engine, loop):
    work = loop.serve(model=lambda job: [Task(job, catch={"DECLINED": [UserTask("call")]})])
    instance = work.start()

    loop.send(bpmn_error(loop.job(), "DECLINED", errorMessage="no"))

    wait_for_value(lambda: engine.user_tasks(instance), ["call"])
    assert app.effects() == 0


@on_kafka
@on_both_dialects
def test_a_failure_sets_the_retries_and_the_job_is_published_again(db, loop):
    work = loop.serve()
    work.start()
    first = loop.job()

    loop.send(failed(first, "card 4111 is busy", retries=7, retryDuration=50))
    second = loop.job(2)
    loop.send(failed(second, "card 4111 is gone", retries=0))

    assert (second["retries"], second["idempotencyKey"]) == (7, first["idempotencyKey"])
    assert "4111" not in work.wait_for_incident().message
    assert work.failures() == [7, 0]
    assert db.value("select count(*) from lockstep.job_failures where message ~ '4111'") == 2


@on_kafka
def test_each_job_type_has_its_topic(add_destination, lockstep, loop, mailbox, unique):
    kinds = [loop.add(name=name) for name in ("charge", "pack")]
    topics = [mailbox(f"jobs.{work.type}") for work in kinds]
    add_destination(loop.jobs, "jobs", topic="{organization}.jobs.{taskType}")
    lockstep.configure({"lockstep": {"organization": unique}})
    lockstep.start()

    instances = [work.start() for work in kinds]

    assert [topic.wait_for(1)[0].json["processInstanceId"] for topic in topics] == instances


def test_results_of_no_use_are_kept_and_passed_on_and_stop_nothing(db, loop):
    work = loop.serve()
    instances = work.start_many(2)
    first, second = loop.job(1), loop.job(2)
    malformed = [
        b"not json",
        [],
        {"status": "COMPLETED"},
        {"taskId": second["taskId"]},
        {"taskId": second["taskId"], "status": "DONE"},
        {"taskId": second["taskId"], "status": "COMPLETED", "variables": [1]},
        {"taskId": second["taskId"], "status": "BPMN_ERROR"},
        {"taskId": second["taskId"], "status": "FAILED", "retries": "many"},
    ]

    assert loop.complete(first, "used")[0] == USED
    work.result(first["processInstanceId"])
    assert_ignored(loop.complete(first, "not used"), "duplicate")
    assert_ignored(loop.complete({"taskId": "nobody's"}), "unknown")
    for body in malformed:
        status, detail = loop.send(body)
        assert status == "dead" and detail, body
    assert loop.complete(second, "used")[0] == USED

    assert [work.result(each)["receipt"] for each in instances] == ["used", "used"]
    assert db.column("select note from effects") == ["used", "used"]
    work.assert_nothing_spent()
    letters = [each.json for each in loop.dead_letters.wait_for(2 + len(malformed))]
    useless = (
        "select source, event_id, detail, convert_from(body, 'utf8')"
        " from lockstep.inbox_events where status <> %s"
    )
    fields = ("source", "eventId", "reason", "body")
    assert sorted(tuple(map(each.get, fields)) for each in letters) == sorted(
        db.rows(useless, USED)
    )


@on_kafka
def test_of_results_that_come_together_the_first_wins(app, inbox, loop):
    work = loop.serve()
    instance = work.start()
    job = loop.job()

    loop.results.send(
        Message.of(completed(job, receipt=f"r-{n}"), job["taskId"]) for n in range(10)
    )

    inbox.wait_for_all(1, ignored=9)
    assert work.result(instance)["receipt"] == "r-0"
    assert app.effects() == 1


@on_kafka
@on_both_dialects
def test_after_the_deadline_a_failure_is_late_and_a_success_is_still_used(app, engine, loop):
    work = loop.serve(timeout="1s", retries=1)
    instance = work.start()
    job = loop.job()
    incident = work.wait_for_incident()

    assert_ignored(loop.send(failed(job, "too slow")), "late")
    assert loop.complete(job)[0] == USED
    engine.set_retries(incident.job, 1)

    wait_until(lambda: engine.finished(instance), "the instance to finish")
    assert app.effects() == 1
    assert len(loop.jobs.received()) == 1
    assert [each.json["reason"][:4] for each in loop.dead_letters.wait_for(1)] == ["late"]


@on_kafka
@on_both_dialects
def test_a_result_for_a_job_that_is_gone_is_late(app, engine, inbox, loop):
    work = loop.serve()
    instance = work.start()
    job = loop.job()
    engine.cancel(instance)

    loop.complete(job)

    inbox.wait_for_all(ignored=1)
    assert_ignored(loop.complete(job), "late")
    assert [each.json["reason"][:4] for each in loop.dead_letters.wait_for(2)] == ["late"] * 2
    assert app.effects() == 0


@on_kafka
def test_no_more_than_max_pending_jobs_are_out(loop):
    work = loop.serve(max_pending=2)
    work.start_many(4)

    loop.job(2)
    assert holds_for(1, lambda: len(loop.jobs.received()) == 2)
    for number in range(1, 5):
        loop.complete(loop.job(number))

    work.assert_done_once(4)


@on_kafka
def test_a_deadline_does_not_run_while_the_job_cannot_leave(
    add_destination, db, loop, mailbox, outbox
):
    loop.jobs = add_destination(mailbox("later", create=False), "jobs", timeout="500ms")
    work = loop.serve(timeout="2s", retries=20)  # Once it has left, the deadline may well pass.
    work.start()
    outbox.wait_for_all(pending=1)

    assert holds_for(3, lambda: not db.rows("table lockstep.job_failures"))
    loop.jobs.create()

    job = loop.job()
    assert job["retries"] == 20
    loop.complete(job)
    work.wait_until_finished(1)


@on_kafka
@pytest.mark.parametrize("dialect", ["camunda8"])
def test_a_task_id_may_come_back_as_a_number(loop):
    work = loop.serve()
    work.start()

    assert loop.complete({"taskId": int(loop.job()["taskId"])})[0] == USED

    work.assert_done_once(1)
