"""What Lockstep makes of Camunda 7's answers to an outcome."""

from e2e.support.application import function, returning
from harness.models import Choice, Task, UserTask
from harness.proxy import answer, hold
from harness.waiting import wait_for_value, wait_until


def text_of(length):
    return function(f"note := repeat('x', {length});", arguments="out note text", returns="")


def test_the_longest_string_is_accepted(app):
    assert app.serve(text_of(4000)).run() == {"note": "x" * 4000}


def test_a_string_too_long_is_an_incident_that_says_the_writes_are_committed(app, lockstep, proxy):
    work = app.serve(text_of(4001))
    work.start()

    assert "committed" in work.wait_for_incident().message

    wait_for_value(lambda: app.record("engine_answer"), "refused")
    assert work.failures() == [0]
    assert (app.attempts(), app.effects()) == (1, 1)
    assert len(proxy.seen(proxy.complete)) <= 2
    assert lockstep.events("job_refused", type=work.type)


def test_a_retry_after_a_refusal_replays_the_outcome(app, engine):
    work = app.serve(model=lambda job: [Task(job), Choice("approved", [])])
    instance = work.start()
    incident = work.wait_for_incident()
    assert "committed" in incident.message

    engine.set_variables(instance, {"approved": True})
    engine.set_retries(incident.job, 1)

    assert work.result(instance)["attempt"] == 1
    assert app.effects() == 1
    wait_for_value(lambda: app.record("engine_answer"), "accepted")


def test_the_engines_reason_stays_out_of_logs_and_incidents(app, lockstep, proxy):
    reason = {"type": "ProcessEngineException", "message": "cannot use 4111-1111", "code": 0}
    proxy.on_request(proxy.complete, answer(500, reason), times=None)
    work = app.serve()
    work.start()

    assert "4111-1111" not in work.wait_for_incident().message

    assert "4111-1111" in wait_until(lambda: app.record("engine_detail"), "the answer's record")
    assert "4111-1111" not in lockstep.log()


def test_conflicts_and_a_single_unexplained_error_are_sent_again(app, proxy):
    for kind, code, times in [
        ("OptimisticLockingException", 1, 3),
        ("ProcessEnginePersistenceException", 10000, 1),
        ("NullPointerException", None, 1),
    ]:
        error = {"type": kind, "message": "try again", "code": code}
        proxy.on_request(proxy.complete, answer(500, error), times)
    work = app.serve(lock="10m")
    work.start()

    work.assert_done_once(1)

    assert len(proxy.seen(proxy.complete)) == 6
    assert len(proxy.delivered()) == 1


def test_completions_of_one_instance_go_one_at_a_time(app, proxy):
    work = app.serve(model=lambda job: [Task(job, each=12)])
    work.start()

    work.assert_done_once(12, instances=1)

    assert [each.status for each in proxy.seen(proxy.complete)] == [204] * 12


def test_a_suspended_instance_gets_its_outcome_when_it_is_resumed(app, engine, proxy):
    work = app.serve(lock="1s")
    with proxy.on_request(proxy.complete, hold):
        instance = work.start()
        (completion,) = proxy.wait_for(proxy.complete)
        engine.call("PUT", f"/process-instance/{instance}/suspended", {"suspended": True})
    wait_for_value(lambda: completion.status, 400)
    work.wait_for_status(held=0)

    engine.call("PUT", f"/process-instance/{instance}/suspended", {"suspended": False})

    work.assert_done_once(1)


def test_a_lock_lost_to_a_rival_is_left_to_it(app, engine, gate, proxy):
    work = app.serve(lock="3s")
    work.start()
    gate.wait_for()
    (job,) = work.jobs()
    with proxy.on_request(lambda each: proxy.fetch(each) or proxy.renew(each), hold, times=None):
        wait_until(lambda: not work.jobs()[0].locked, "the lock to expire")
        rival = {"workerId": "rival", "lockDuration": 600_000}
        engine.call("POST", f"/external-task/{job.id}/lock", rival)
    proxy.wait_for(lambda each: proxy.renew(each) and each.status == 400)

    gate.open()
    wait_for_value(app.effects, 1)
    work.wait_for_status(held=0)

    assert engine.call("GET", f"/external-task/{job.id}")["workerId"] == "rival"
    engine.call("POST", f"/external-task/{job.id}/unlock")
    work.assert_done_once(1)
    assert app.attempts() == 1


def test_a_huge_bpmn_error_message_is_cut_between_characters(app, engine):
    work = app.serve(
        returning("lockstep.bpmn_error('NO', repeat('é🙂', 170000))"),
        model=lambda job: [Task(job, catch={"NO": [UserTask("handled")]})],
    )
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    message = engine.variables(instance)["errorMessage"]
    assert len(message) > 100
    assert set(message) <= set("é🙂.…")
