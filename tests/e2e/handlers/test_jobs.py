"""What a handler is sent, field by field."""

import json
import re
from datetime import UTC, datetime, timedelta

from e2e.handlers.kinds import APPLY, called_kinds, called_or_dispatched, every_kind, on_one_dialect
from e2e.support.connectors import completed, failed, route
from e2e.support.outbox import Transaction
from harness.models import Task

VALUES = {
    "text": 'é "\\ 😀\n\u2028',
    "flag": False,
    "count": 7,
    "long": 2**63 - 1,
    "fraction": 0.1,
    "nothing": None,
    "document": {"lines": [1, 2.5, None, {"beyond a double": 2**53 + 1}]},
}


@every_kind
def test_a_job_has_every_field_of_the_contract(order, proxy, serve, service):
    headers = {**route("crm", "notify", "2"), "note": 'é "\\ <&>'}
    work = serve(
        variables=", ".join(VALUES),
        business_id="orderId",
        timeout="10m",
        retries=5,
        model=lambda job: [Task(job, id="notify_customer", headers=headers)],
    )
    began = datetime.now(UTC)

    instance = work.start({**VALUES, "orderId": order, "private": "not for the handler"})

    work.wait_until_finished(1)
    (job,) = service.jobs()
    expected = {
        "taskId": proxy.delivered()[0],
        "processInstanceId": instance,
        "businessKey": order,
        "activityId": "notify_customer",
        "retries": 5,
        "connector": "crm",
        "action": "notify",
        "version": "2",
        "variables": VALUES,
        "extensionProperties": headers,
    }
    assert {field: job[field] for field in expected} == expected
    assert job["variables"]["flag"] is False
    assert re.fullmatch(r"[\w-]{16,}", job["idempotencyKey"])
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}(\.\d+)?Z", job["lockExpirationTime"])
    sent = datetime.fromisoformat(job["lockExpirationTime"]) - timedelta(minutes=10)
    assert began - timedelta(seconds=1) <= sent <= datetime.now(UTC)


def test_what_a_job_lacks_is_null_or_empty_and_no_variable_is_fetched(proxy, serve, service):
    serve().run({"card": "4111-1111"})

    (job,) = service.jobs()
    assert [job[field] for field in ("businessKey", "connector", "action", "version")] == [None] * 4
    assert job["variables"] == job["extensionProperties"] == {}
    assert not proxy.seen(lambda each: proxy.delivery(each) and b"4111-" in each.reply.body)


def test_a_star_sends_every_variable_and_a_missing_one_is_left_out(add, serve, service):
    everything = add(name="everything", variables="*")
    some = serve(variables="count, absent")

    everything.run(VALUES)
    some.run(VALUES)

    assert [job["variables"] for job in service.jobs()] == [VALUES, {"count": 7}]


def test_a_job_has_the_business_id_and_the_trace_of_its_start(db, order, serve, service):
    trace = "0123456789abcdef" * 2
    work = serve()

    with Transaction(db) as starting:
        starting.connection.execute(f"set local lockstep.traceparent = '00-{trace}-{'1' * 16}-01'")
        starting.start_process(work.type, order)

    (job,) = service.wait_for()
    assert (job["businessKey"], job["variables"]) == (order, {})
    assert job["traceparent"] == service.requests[0].headers["traceparent"]
    assert job["traceparent"].split("-")[1] == trace


@called_or_dispatched
def test_each_delivery_of_a_job_has_the_same_key_and_its_retries(serve, service):
    service.script(failed, failed, completed)
    work = serve(retries=3, model=lambda job: [Task(job), Task(job)])

    work.run()

    *attempts, other = jobs = service.jobs()
    assert [job["retries"] for job in jobs] == [3, 2, 1, 3]
    (key,) = {job["idempotencyKey"] for job in attempts}
    assert other["idempotencyKey"] != key


@called_kinds
@on_one_dialect
def test_a_business_operation_has_one_key_and_one_result(app, serve, service):
    service.script(failed, lambda job: completed(job, by=job["processInstanceId"]))
    work = serve(idempotency_key="orderId", retries=1, apply=APPLY)
    work.start({"orderId": "A"})
    work.wait_for_incident()

    first, again, other = (work.run({"orderId": order})["by"] for order in "AAB")

    assert first == again != other
    of_failed, of_first, of_other = (job["idempotencyKey"] for job in service.jobs())
    assert of_failed == of_first != of_other
    assert app.effects() == 2


@called_kinds
@on_one_dialect
def test_a_job_larger_than_a_pipe_goes_out_and_comes_back_whole(serve, service):
    service.script(lambda job: completed(job, copy=job["variables"]["text"]))
    text = json.dumps(VALUES, ensure_ascii=False) * 3000

    assert serve(variables="text").run({"text": text})["copy"] == text
