"""`apply` writes a result to the database, in the transaction that records it."""

import pytest

from e2e.handlers.kinds import APPLY, called_or_dispatched, every_kind, on_one_dialect
from e2e.support.application import function, returning
from e2e.support.connectors import bpmn_error, completed, failed
from harness.models import Task, UserTask
from harness.waiting import wait_for_value

TAKES_OUTCOME = function(
    "update effects set note = to_jsonb(result) - 'delay';", arguments="result lockstep.outcome"
)


def caught(job):
    return [Task(job, catch={"NO_STOCK": [UserTask("handled")]})]


@every_kind
def test_arguments_come_from_the_result_and_then_from_the_job(db, order, proxy, serve, service):
    service.script(lambda job: completed(job, parcelId="P-1", total=9.5))
    apply = function(
        "update effects set note = concat_ws(' ', p_parcel_id, p_total, p_order_id, p_carrier);",
        arguments="p_parcel_id text, p_total numeric, p_order_id text, p_carrier text = 'post'",
    )
    work = serve(apply=apply, variables="orderId, total", business_id="orderId")

    variables = work.run({"orderId": order, "total": 1})

    assert variables == {"orderId": order, "parcelId": "P-1", "total": 9.5}
    assert db.rows("select job_id, business_id, note from effects") == [
        (proxy.delivered()[0], order, f"P-1 9.5 {order} post")
    ]


@on_one_dialect
def test_it_runs_in_the_transaction_of_the_record(app, db, serve):
    serve(apply=function("update effects set note = now();")).run()

    assert db.value("select note::timestamptz from effects") == app.record("processed_at")


RETURNS = {
    "out": (
        function("b := 20; new_one := 30;", arguments="out b int, out new_one int", returns=""),
        {"a": 1, "b": 20, "newOne": 30},
    ),
    "jsonb": (
        function("""return '{"b": 20, "c": 30}';""", returns="jsonb"),
        {"a": 1, "b": 20, "c": 30},
    ),
    "null": (function("return null;", returns="jsonb"), {"a": 1, "b": 2}),
    "outcome": (returning("""lockstep.complete('{"c": 30}')"""), {"c": 30}),
}


def test_what_it_returns_is_merged_over_the_result_or_replaces_it(add, lockstep, service):
    service.script(lambda job: completed(job, a=1, b=2))
    works = {
        name: add(name=name, apply=sql.replace("handler(", f"returns_{name}("))
        for name, (sql, _) in RETURNS.items()
    }
    lockstep.start()

    variables = {name: work.run() for name, work in works.items()}

    assert variables == {name: expected for name, (_, expected) in RETURNS.items()}


@on_one_dialect
def test_it_can_turn_a_completion_into_a_bpmn_error(app, engine, serve):
    instance = serve(apply=returning("lockstep.bpmn_error('NO_STOCK')"), model=caught).start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    assert app.effects() == 1


@called_or_dispatched
@on_one_dialect
@pytest.mark.parametrize("takes_outcome", [False, True], ids=["plain", "taking an outcome"])
def test_it_hears_of_no_failure_and_of_a_bpmn_error_only_if_it_asks(
    app, db, engine, serve, service, takes_outcome
):
    service.script(failed, lambda job: bpmn_error(job, errorMessage="no", variables={"n": 2}))
    work = serve(apply=TAKES_OUTCOME if takes_outcome else APPLY, model=caught)
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    seen = {"kind": "bpmn_error", "error_code": "NO_STOCK", "message": "no", "variables": {"n": 2}}
    assert db.column("select note::jsonb from effects") == [seen] * takes_outcome
    assert app.attempts() == takes_outcome
    assert engine.variables(instance) == {"n": 2}


@called_or_dispatched
@on_one_dialect
def test_its_error_rolls_back_and_spends_a_retry(app, db, serve):
    work = serve(apply=function("if attempt = 1 then raise 'not yet'; end if;"))

    work.run()

    assert work.failures() == [2]
    assert app.effects() == 1
    assert db.rows("select sqlstate, message from lockstep.job_failures") == [("P0001", "not yet")]


@on_one_dialect
def test_a_deadlock_runs_it_again_without_another_call(app, serve, service):
    work = serve(apply=function("if attempt < 3 then raise deadlock_detected; end if;"))
    work.start()

    work.assert_done_once(1)

    assert (app.attempts(), len(service.jobs())) == (3, 1)


@on_one_dialect
def test_a_result_that_does_not_fit_its_arguments_is_an_incident_at_once(app, serve, service):
    service.script(completed, lambda job: completed(job, parcelCount="several"))
    work = serve(apply=function("", arguments="p_parcel_count integer"))
    work.start()
    assert "parcelCount" in work.wait_for_incident().message

    work.start()

    wait_for_value(work.failures, [0, 0])
    assert app.effects() == 0


@on_one_dialect
def test_no_service_is_called_while_the_function_is_missing(db, lockstep, serve, service):
    work = serve(apply="handler")
    work.start()

    assert "handler" in lockstep.ctl("check", expect=1).stdout
    assert service.jobs() == []
    db.execute(APPLY)

    work.assert_done_once(1)
