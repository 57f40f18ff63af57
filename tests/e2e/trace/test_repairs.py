"""lockstepctl jobs retry, rerun and amend; findings and reconcile."""

import json

import pytest

from e2e.support.application import function, returning
from e2e.support.outbox import on_both_dialects
from harness.models import Choice, Task, UserTask
from harness.proxy import answer, anything, drop
from harness.waiting import wait_for_value, wait_until


def results(rows):
    return {row["job_id"]: row["result"] for row in rows}


@on_both_dialects
def test_retry_takes_only_the_jobs_that_the_filters_choose(app, orders, order, operator):
    work = app.serve("pay")
    orders.break_payments()
    first, second = (orders.place(work.type, f"{order}-{n}") for n in (1, 2))
    wait_for_value(lambda: len(work.incidents()), 2)
    jobs = {incident.instance: incident.job for incident in work.incidents()}
    orders.mend_payments()

    preview = app.lockstep.ctl_json("jobs", "retry", "--type", work.type, "--dry-run")
    assert results(preview) == dict.fromkeys(jobs.values(), "would retry")
    assert (len(work.incidents()), operator.actions()) == (2, [])

    done = operator.repair("jobs", "retry", "--business-id", f"{order}-2")
    assert results(done) == {jobs[second]: "retry"}
    work.result(second)
    assert [incident.instance for incident in work.incidents()] == [first]
    assert operator.repair("jobs", "retry", jobs[second], expect=1) == []

    with app.proxy.on_request(lambda request: jobs[first] in request.path, drop, times=None):
        (lost,) = operator.repair("jobs", "retry", jobs[first], expect=1)
    assert not lost["done"]
    assert operator.actions() == [
        ("jobs retry", jobs[second], f"{order}-2"),
        ("jobs retry", jobs[first], f"{order}-1"),
        ("jobs retry unconfirmed", jobs[first], f"{order}-1"),
    ]


@pytest.fixture
def refused(app, orders, order):
    """A job type, its instance and a job whose outcome the engine has refused."""
    outputs = "out total bigint, out note text, out run bigint"
    work = app.serve(function("total := 1; run := attempt;", arguments=outputs, returns=""))
    with app.proxy.on_request(app.proxy.complete, answer(400, {"message": "no"}), times=None):
        instance = orders.place(work.type, order)
        job = work.wait_for_incident().job
    wait_for_value(lambda: app.record("engine_answer"), "refused")
    return work, instance, job


@on_both_dialects
def test_amended_variables_are_replayed(app, order, operator, refused, engine):
    _, instance, job = refused
    assert operator.trace(order).problems == ["process_did_not_move"]
    before = app.record("variables")

    app.lockstep.ctl("jobs", "amend", "--dry-run", job, '{"total": 5}')
    operator.repair("jobs", "amend", job, "{}", "--unset", "misspelt", expect=1)
    assert app.record("variables") == before
    operator.repair("jobs", "amend", job, json.dumps({"total": 7, "run": "x"}), "--unset", "note")
    operator.repair("jobs", "retry", job)

    wait_until(lambda: engine.finished(instance), "the end")
    assert engine.variables(instance).items() >= {"total": 7, "run": "x"}.items()
    assert "note" not in engine.variables(instance)
    if engine.dialect == "camunda7":
        assert engine.typed_variables(instance)["total"].type == "Long"
    assert app.effects() == 1
    assert operator.actions() == [("jobs amend", job, order), ("jobs retry", job, order)]
    assert app.db.value("select before from lockstep.operator_actions limit 1") == {
        "variables": before
    }


@on_both_dialects
def test_a_forgotten_job_runs_again_but_not_one_that_is_over(app, order, operator, refused):
    work, instance, job = refused

    app.lockstep.ctl("jobs", "rerun", "--dry-run", job)
    assert app.record("job_id") == job
    assert results(operator.repair("jobs", "rerun", "--type", work.type)) == {job: "rerun"}
    operator.repair("jobs", "retry", job)

    wait_until(lambda: app.engine.finished(instance), "the end")
    assert app.engine.variables(instance)["run"] == 2
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    assert not operator.repair("jobs", "rerun", job, expect=1)[0]["done"]
    assert not operator.repair("jobs", "amend", job, "{}", expect=1)[0]["done"]
    assert operator.actions() == [("jobs rerun", job, order), ("jobs retry", job, order)]


def test_rerun_forgets_a_deferral_and_its_answer(app, orders, order, operator, outbox, engine):
    work = app.serve(
        returning("lockstep.defer(interval '1 hour')"),
        model=lambda job: [Task(job), Choice("ok", [UserTask("pack")])],
    )
    instance = orders.place(work.type, order)

    def resolve(variables):
        waiting = "select job_id from lockstep.deferred_jobs where status = 'waiting'"
        (job,) = wait_until(lambda: app.db.column(waiting), "a deferral")
        app.db.execute("select lockstep.resolve_job(%s, lockstep.complete(%s))", job, variables)
        return job

    with app.proxy.on_request(app.proxy.complete, answer(400, {"message": "no"}), times=None):
        job = resolve('{"ok": false}')
        work.wait_for_incident()
    operator.repair("jobs", "rerun", job)
    operator.repair("jobs", "retry", job)
    resolve('{"ok": true}')

    wait_for_value(lambda: engine.user_tasks(instance), ["pack"])
    assert app.effects() == 2


@pytest.mark.parametrize("route", ["pooled"])
def test_the_daemons_role_can_trace_and_repair_behind_a_pooler(app, order, accounts, refused):
    _, _, job = refused
    app.lockstep.configure({"database": {"conninfo": accounts[0].conninfo}})
    app.lockstep.configure({"process any": {"table": "orders", "running": "NEW"}})

    assert "orders cannot be read: permission denied" in app.lockstep.ctl("trace", job).stdout
    for repair in (["amend", job, "{}"], ["rerun", job]):
        app.lockstep.ctl("jobs", *repair, "--reason", "x")
    app.lockstep.ctl("erase", order, "--reason", "x")
    app.lockstep.ctl("jobs", "retry", job, "--reason", "x")


def test_repairs_need_a_choice_and_a_reason(lockstep):
    for command in (["jobs", "retry"], ["jobs", "rerun"], ["findings", "ack"]):
        assert "name the" in lockstep.ctl(*command, "--reason", "x", expect=64).stderr
        assert "--reason" in lockstep.ctl(*command, "1", "--reason", " ", expect=64).stderr
    assert "--reason" in lockstep.ctl("jobs", "amend", "1", "{}", expect=64).stderr
    assert "--reason" in lockstep.ctl("erase", "1", expect=64).stderr
    assert "JSON object" in lockstep.ctl("jobs", "amend", "1", "--dry-run", expect=1).stderr
    assert "no [job x]" in lockstep.ctl("jobs", "retry", "--type=x", "--dry-run", expect=1).stderr
    assert "number" in lockstep.ctl("findings", "ack", "x", "--dry-run", expect=1).stderr
    assert "no status x" in lockstep.ctl("findings", "--status", "x", expect=1).stderr


@on_both_dialects
def test_a_finding_is_listed_acknowledged_and_resolved(app, orders, order, operator, deploy):
    lockstep, process = app.lockstep, orders.watch(deploy(UserTask("pack")))
    lockstep.start()
    orders.place(process, f"{order}-healthy")
    app.engine.cancel(orders.place(process, order))

    (finding,) = wait_until(lambda: lockstep.ctl_json("reconcile")["findings"], "a finding")
    assert (finding["kind"], finding["business_id"]) == ("no_instance", order)
    assert f"next: {finding['next_step']}" in lockstep.ctl("findings").stdout
    assert lockstep.ctl_json("findings", "--kind", "incident") == []
    assert ("finding", "opened") in operator.trace(order).entries

    lockstep.ctl("findings", "ack", "--dry-run", "--kind", "no_instance")
    assert lockstep.ctl_json("findings", "--status", "open") == [finding]
    operator.repair("findings", "ack", "--business-id", order)
    (again,) = operator.repair("findings", "ack", str(finding["id"]), expect=1)
    assert again["result"] == "it is acknowledged"
    assert operator.actions() == [("findings ack", str(finding["id"]), order)]

    app.db.execute("update orders set status = 'DONE' where id = %s", order)
    assert lockstep.ctl("reconcile").stdout.endswith("resolved: 1\n\nno findings\n")
    assert [each["status"] for each in lockstep.ctl_json("findings", "--all")] == ["resolved"]

    with app.proxy.on_request(anything, answer(503), times=None):
        assert "the pass is incomplete" in lockstep.ctl("reconcile", expect=1).stderr
