"""What a trace says about jobs, rows and instances, and that the help it names does help."""

from e2e.support.application import returning
from e2e.support.outbox import on_both_dialects
from harness.models import Call, Parallel, Receive, Task, Timer, UserTask
from harness.proxy import anything, drop, hold
from harness.waiting import wait_for_value, wait_until


@on_both_dialects
def test_an_incident_is_explained_and_retried(app, orders, order, operator, engine):
    work = app.add("pay", model=lambda job: [Task(job), UserTask("pack")])
    orders.watch(work.type)
    orders.break_payments()
    app.lockstep.start()
    instance = orders.place(work.type, order)
    job = work.wait_for_incident().job

    trace = operator.wait_for(order, "incident")
    assert trace.problems == ["incident"]
    assert trace.waits == [("job", "task1")]
    assert "card 4111 was declined" in trace["incident"]["why"]
    text = app.lockstep.ctl("trace", job).stdout
    assert text.startswith(f"{order}, found by the job id {job}\n")
    assert text.endswith(f"> lockstepctl jobs retry --reason TEXT {job}\n")

    orders.mend_payments()
    operator.follow(*trace["incident"]["help"])

    trace = operator.wait_for(order, "waiting_for_person")
    assert (trace.problems, trace.waits) == ([], [("user_task", "pack")])
    assert operator.actions() == [("jobs retry", job, order)]
    app.db.execute("update orders set status = 'DONE'")
    operator.follow(*trace["waiting_for_person"]["help"])
    wait_until(lambda: engine.finished(instance), "the end")
    assert operator.wait_for(order, "finished").kinds == ["finished"]


@on_both_dialects
def test_a_commit_that_the_engine_has_not_heard_of_and_its_replay(app, orders, order, operator):
    work = app.add("pay", lock="1s", model=lambda job: [Task(job), UserTask("pack")])
    with app.proxy.on_request(app.proxy.complete, drop, times=None):
        app.lockstep.start()
        orders.place(work.type, order)
        app.proxy.wait_for(app.proxy.complete)
        app.lockstep.kill()

    trace = operator.trace(order)
    assert trace.kinds == ["process_did_not_move"]
    assert "The row changed and the process did not move" in trace.diagnoses[0]["why"]

    app.lockstep.start()
    assert operator.wait_for(order, "waiting_for_person").kinds[0] == "replay"
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    assert operator.trace(order).kinds == ["replay", "waiting_for_person"]


@on_both_dialects
def test_rows_that_are_ahead_of_their_process_or_behind_it(app, orders, order, operator, deploy):
    process = orders.watch(deploy(UserTask("pack")))
    app.lockstep.start()
    ahead, behind, unstarted = (f"{order}-{word}" for word in ("ahead", "behind", "unstarted"))
    orders.place(process, ahead)
    app.db.execute("update orders set status = 'DONE'")
    app.engine.cancel(orders.place(process, behind))
    orders.add(unstarted)

    assert operator.trace(unstarted).problems == ["process_did_not_move"]
    trace = operator.wait_for(behind, "row_did_not_change")
    assert trace.problems == ["row_did_not_change"]
    assert [instance["state"] for instance in trace.instances] == ["cancelled"]
    trace = operator.trace(ahead)
    assert trace.problems == ["process_did_not_move"]

    operator.follow(*trace["process_did_not_move"]["help"])
    assert operator.wait_for(ahead, "finished").problems == []


@on_both_dialects
def test_a_job_that_was_completed_by_hand_left_the_row_behind(app, orders, order, operator, engine):
    work = app.serve("pay")
    orders.break_payments()
    orders.place(work.type, order)
    job = work.wait_for_incident().job
    assert app.lockstep.stop() == 0
    engine.set_retries(job, 1)
    if engine.dialect == "camunda7":
        engine.call("POST", f"/external-task/{job}/lock", {"workerId": "me", "lockDuration": 9000})
        engine.call("POST", f"/external-task/{job}/complete", {"workerId": "me"})
    else:
        engine.call("POST", f"/jobs/{job}/completion", {})

    trace = operator.wait_for(order, "row_did_not_change")
    assert trace.problems == ["row_did_not_change"]
    assert job in trace["row_did_not_change"]["why"]


@on_both_dialects
def test_a_commit_whose_job_was_cancelled_is_a_problem_until_acknowledged(
    app, orders, order, operator, gate
):
    work = app.serve()
    instance = orders.place(work.type, order)
    gate.wait_for()
    app.engine.cancel(instance)
    gate.open()
    wait_until(lambda: app.lockstep.ctl_json("reconcile")["findings"], "a finding")

    trace = operator.trace(order)
    assert trace.problems == ["process_did_not_move", "orphaned_effect"]

    operator.follow(*trace["orphaned_effect"]["help"])
    assert operator.trace(order).problems == []


@on_both_dialects
def test_every_wait_is_named_also_in_a_called_process(app, orders, order, operator, deploy, paid):
    branches = [[Receive(paid)], [Timer(3600)], [Task(app.name("foreign"))], [UserTask("pack")]]
    process = deploy(Call(deploy(Parallel(branches), name="called")))
    app.lockstep.start()
    orders.place(process, order)

    trace = operator.wait_for(order, "unserved_job")

    assert sorted(trace.waits) == [
        ("call", "call1"),
        ("element", "timer1"),
        ("job", "task1"),
        ("message", "receive1"),
        ("user_task", "pack"),
    ]
    assert sorted(trace.kinds) == [
        "unserved_job",
        "waiting_for_message",
        "waiting_for_person",
        "waiting_in_engine",
    ]


@on_both_dialects
def test_a_deferred_job_waits_for_its_answer(app, orders, order, operator, engine):
    work = app.serve(returning("lockstep.defer(interval '1 hour')"))
    instance = orders.place(work.type, order)

    trace = operator.wait_for(order, "deferred_job")
    assert (trace.kinds, trace.problems) == (["deferred_job"], [])
    operator.follow(*trace["deferred_job"]["help"])

    wait_until(lambda: engine.finished(instance), "the end")
    trace = operator.wait_for(order, "finished")
    assert {("deferral", "deferred"), ("answer", "complete")} <= set(trace.entries)
    assert trace.kinds == ["finished"]


def test_without_its_engine_a_trace_goes_by_the_records(app, orders, order, operator, deploy):
    process = deploy(UserTask("pack"))
    app.lockstep.start()
    orders.place(process, order)
    app.lockstep.ctl("reconcile")
    assert app.lockstep.stop() == 0
    app.lockstep.configure({"engine": {"timeout": "1s"}})
    app.proxy.on_request(anything, hold, times=None)
    requests = len(app.proxy.seen())

    offline = operator.trace(order, "--offline")
    assert len(app.proxy.seen()) == requests
    unanswered = operator.trace(order)

    assert offline.waits == unanswered.waits == [("element", "pack")]
    assert offline.document["limits"] == []
    assert "No answer from engine default" in unanswered.document["limits"][0]
