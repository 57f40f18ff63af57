"""What a handler may answer, field by field, and what becomes of anything else."""

import json
import re

from e2e.handlers.kinds import APPLY, called_kinds, called_or_dispatched, every_kind, on_one_dialect
from e2e.support.connectors import bpmn_error, completed, failed
from harness.models import Task, UserTask
from harness.waiting import wait_for_value, wait_until

SECRET = "4111-1111-1111-1111"
VALUES = {
    "text": 'é "\\ 😀\n',
    "flag": True,
    "long": 2**63 - 1,
    "fraction": 0.1,
    "nothing": None,
    "snake_case": 1,
    "document": {"lines": [1, 2.5, None]},
}


@every_kind
def test_completed_sets_its_variables_and_is_recorded(app, serve, service):
    service.script(lambda job: completed(job, **VALUES))
    work = serve()

    assert work.run() == VALUES

    assert app.record("outcome", "variables") == ("complete", VALUES)
    work.assert_nothing_spent()


@every_kind
def test_bpmn_error_takes_the_error_path(app, engine, proxy, serve, service):
    service.script(lambda job: bpmn_error(job, errorMessage="none left", variables={"missing": 2}))
    catch = {"OTHER": [UserTask("wrong")], "NO_STOCK": [UserTask("handled")]}
    work = serve(model=lambda job: [Task(job, catch=catch)])
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    assert engine.variables(instance)["missing"] == 2
    assert proxy.seen(proxy.bpmn_error)[0].request.json["errorMessage"] == "none left"
    assert app.record("outcome", "error_code") == ("bpmn_error", "NO_STOCK")
    work.assert_nothing_spent()


@called_or_dispatched
def test_a_bpmn_error_that_nothing_catches_is_an_incident(serve, service):
    service.script(bpmn_error)
    work = serve()
    work.start()

    assert "NO_STOCK" in work.wait_for_incident().message


@every_kind
def test_failed_sets_the_retries_or_takes_one(serve, service):
    service.script(lambda job: failed(job, retries=7), failed, lambda job: failed(job, retries=0))
    work = serve(retries=3)
    work.start()

    work.wait_for_incident()

    assert work.failures() == [7, 6, 0]
    assert [job["retries"] for job in service.jobs()] == [3, 7, 6]


def test_counts_beyond_the_engines_range_stop_at_its_ends(serve, service):
    service.script(
        lambda job: failed(job, retries=2**40, retryDuration=-1),
        lambda job: failed(job, retries=-1),
    )
    work = serve(backoff="5m")
    work.start()

    work.wait_for_incident()

    assert work.failures() == [2**31 - 1, 0]


@called_or_dispatched
def test_failed_can_say_when_to_try_again(proxy, serve, service):
    service.script(lambda job: failed(job, retryDuration=700), completed)

    serve(backoff="5m").run()

    (failure,) = proxy.seen(proxy.fail)
    assert proxy.seen(proxy.delivery)[-1].ended - failure.started >= 0.69


@called_or_dispatched
@on_one_dialect
def test_a_failure_message_is_found_only_through_its_reference(db, lockstep, proxy, serve, service):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    service.script(lambda job: failed(job, f"card {SECRET} refused"))
    work = serve(retries=1)
    work.start()

    reference = re.search(r"reference (\d+)", work.wait_for_incident().message)[1]

    stored = "select message from lockstep.job_failures where reference = %s"
    assert db.value(stored, int(reference)) == f"card {SECRET} refused"
    assert SECRET not in lockstep.log()
    assert not proxy.seen(lambda each: SECRET.encode() in each.request.body)


@every_kind
@on_one_dialect
def test_the_values_of_a_successful_job_are_not_logged(lockstep, serve, service):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    service.script(lambda job: completed(job, copy=job["variables"]["card"]))

    assert serve(variables="card").run({"card": SECRET})["copy"] == SECRET

    assert SECRET not in lockstep.log()


def changed(**fields):
    """A completion, with other fields or, for ..., without some."""
    return lambda job: {
        name: value for name, value in (completed(job) | fields).items() if value is not ...
    }


def spelled(change):
    return lambda job: change(json.dumps(completed(job, card=SECRET)).encode())


def start_each(work, service, answers):
    """Start an instance for each of the named answers, and return their names by instance."""
    service.script(lambda job: answers[job["variables"]["case"]](job))
    return {work.start({"case": name}): name for name in answers}


LENIENT = {
    "no variables": changed(variables=...),
    "null variables": changed(variables=None),
    "unknown fields": changed(workerId="w1", trace={"spans": [1]}),
    "every other field null": changed(
        errorCode=None, errorMessage=None, failureMessage=None, retries=None, retryDuration=None
    ),
    "a number for an id": lambda job: completed(job) | {"taskId": int(job["taskId"])},
    "white space": spelled(lambda text: b" \t" + text + b" \r"),
}


@every_kind
@on_one_dialect
def test_results_that_serializers_write_are_taken(serve, service):
    work = serve(variables="case", apply=APPLY)

    start_each(work, service, LENIENT)

    work.assert_done_once(len(LENIENT))


MALFORMED = {
    "null": lambda _: b"null",
    "not JSON": lambda _: f"<h1>card {SECRET} refused</h1>".encode(),
    "cut short": spelled(lambda text: text[:-2]),
    "text after it": spelled(lambda text: text + b" and more"),
    "not UTF-8": spelled(lambda text: text.replace(b"card", b"c\xffrd")),
    "overlong UTF-8": spelled(lambda text: text.replace(b"card", b"c\xc0\xafrd")),
    "a surrogate in UTF-8": spelled(lambda text: text.replace(b"card", b"c\xed\xa0\x80rd")),
    "beyond Unicode": spelled(lambda text: text.replace(b"card", b"c\xf4\x90\x80\x80rd")),
    "a NUL byte": spelled(lambda text: text + b"\0 more"),
    "an array": lambda job: [completed(job)],
    "no id": changed(taskId=...),
    "another job's id": changed(taskId=SECRET),
    "no status": changed(status=...),
    "an unknown status": changed(status=SECRET),
    "variables in an array": changed(variables=[SECRET]),
    "an error without a code": changed(status="BPMN_ERROR"),
    "an empty code": changed(status="BPMN_ERROR", errorCode=""),
    "retries in words": changed(status="FAILED", retries="many"),
    "half a retry": changed(status="FAILED", retries=1.5),
    "a wait in words": changed(status="FAILED", retryDuration="PT5S"),
}


@called_kinds
@on_one_dialect
def test_a_malformed_result_spends_a_retry_and_is_quoted_nowhere(app, db, lockstep, serve, service):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    work = serve(variables="case", retries=2, apply=APPLY)

    cases = start_each(work, service, MALFORMED)

    def failures():
        query = """
            select instance_id, array_agg(sqlstate || ' ' || retries order by reference)
            from lockstep.job_failures group by 1"""
        return {cases[instance]: states for instance, states in db.rows(query)}

    wait_for_value(failures, {name: ["LS007 1", "LS007 0"] for name in MALFORMED})
    wait_for_value(lambda: len(work.incidents()), len(MALFORMED))
    assert SECRET not in lockstep.log() + repr(work.incidents())
    assert app.attempts() == 0


@on_one_dialect
def test_a_value_that_postgresql_cannot_store_costs_only_its_job(db, serve, service):
    service.script(lambda job: completed(job, text="a\0b"), completed)
    work = serve(retries=1)
    instance = work.start()

    assert work.wait_for_incident().instance == instance

    assert db.value("select count(*) from lockstep.job_failures") == 1
    work.run()


@called_kinds
@on_one_dialect
def test_a_result_over_the_limit_is_refused_and_the_next_is_taken(db, serve, service):
    service.script(lambda job: completed(job) | {"padding": "x" * 2**24}, completed)
    work = serve(retries=2)

    work.run()

    assert work.failures() == [1]
    assert db.column("select sqlstate from lockstep.job_failures") == ["LS007"]


@on_one_dialect
def test_no_number_changes_on_its_way_to_the_engine(proxy, serve, service):
    numbers = b'{"huge": 123456789012345678901234567890, "fine": 0.12345678901234567890123}'
    service.script(lambda job: json.dumps(completed(job)).encode().replace(b"{}", numbers))
    serve().start()

    (completion,) = wait_until(lambda: proxy.seen(proxy.complete), "the completion")

    assert b"123456789012345678901234567890" in completion.request.body
    assert b"0.12345678901234567890123" in completion.request.body
