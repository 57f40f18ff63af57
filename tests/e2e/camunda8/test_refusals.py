"""What Lockstep makes of Camunda 8's answers to an outcome."""

import pytest

from camunda8.wire import problem
from e2e.support.application import function, returning
from harness.models import Task
from harness.proxy import answer, drop, hold
from harness.waiting import wait_for_value, wait_until


def result_of(size):
    return function(f"note := repeat('x', {size});", arguments="out note text", returns="")


def assert_refused_for_good(app, work):
    """Return the incident's message."""
    message = work.wait_for_incident().message
    assert "committed" in message
    wait_for_value(lambda: app.record("engine_answer"), "refused")
    assert work.failures() == [0]
    assert (app.attempts(), app.effects()) == (1, 1)
    assert len(app.proxy.seen(app.proxy.complete)) <= 1
    return message


@pytest.mark.parametrize(
    "size",
    [
        pytest.param(5_000_000, id="more than a request holds"),
        pytest.param(3_000_000, id="more than the engine can write"),
    ],
)
def test_a_result_too_large_is_an_incident_that_says_so(app, size):
    work = app.serve(result_of(size))
    work.start()

    assert "too large" in assert_refused_for_good(app, work)


def test_a_lower_limit_in_front_of_the_engine_is_an_incident_too(app, proxy):
    proxy.on_request(proxy.complete, answer(413, html="<h1>Too Large</h1>"), times=None)
    work = app.serve()
    work.start()

    assert "413" in assert_refused_for_good(app, work)


def test_the_engines_reason_stays_out_of_logs_and_incidents(app, lockstep, proxy):
    refusal = problem(400, "INVALID_ARGUMENT", "cannot use 4111-1111")
    proxy.on_request(proxy.complete, refusal, times=None)
    work = app.serve()
    work.start()

    assert "4111-1111" not in assert_refused_for_good(app, work) + lockstep.log()

    assert "4111-1111" in app.record("engine_detail")


def test_a_huge_bpmn_error_message_is_cut_between_characters(app, proxy):
    work = app.serve(
        returning("lockstep.bpmn_error('NO', repeat('é🙂', 170000))"),
        model=lambda job: [Task(job, catch={"NO": []})],
    )

    work.run()

    message = proxy.seen(proxy.bpmn_error)[0].request.json["errorMessage"]
    assert 100 < len(message) < 100_000
    assert set(message) <= set("é🙂.…")


def test_a_completion_in_the_wrong_state_waits_for_the_job_to_come_again(app, engine, proxy):
    work = app.serve()
    with proxy.on_request(proxy.complete, hold):
        instance = work.start()
        (completion,) = proxy.wait_for(proxy.complete)
        job = proxy.wire.job(completion)
        engine.call("POST", f"/jobs/{job}/failure", {"retries": 0, "errorMessage": "a rival's"})

    work.wait_for_status(held=0)
    proxy.wait_for_more(proxy.fetch, 2)
    assert [each.status for each in proxy.seen(proxy.complete)] == [409]
    engine.set_retries(job, 1)

    assert work.result(instance) == {"attempt": 1}
    assert app.record("replays") == 1
    assert proxy.seen(proxy.fail) == []


def test_a_late_failure_does_not_disturb_the_jobs_next_holder(app, engine, gate, lockstep, proxy):
    """The engine lets anyone renew a lock, so a renewal that works does not make it ours again."""
    work = app.serve(function("perform pass_gate(); raise 'no';"), lock="2s")
    with proxy.on_request(proxy.renew, drop, times=None):
        work.start()
        gate.wait_for()
        lockstep.ctl("pause")
        wait_until(lambda: not proxy.open_fetches(), "fetching to pause")
        wait_until(lambda: engine.activate(work.type), "a rival to take the job")

    gate.open()

    lockstep.wait_for_event("job_failed")
    work.wait_for_status(held=0)
    assert proxy.seen(proxy.fail) == []


@pytest.mark.parametrize(
    ("side", "fault", "answered"),
    [
        pytest.param("on_request", problem(502, "Bad Gateway", None), "accepted", id="502 before"),
        pytest.param("on_request", problem(500, "INTERNAL", "oops"), "accepted", id="500 before"),
        pytest.param("on_reply", problem(504, "DEADLINE_EXCEEDED", ""), "gone", id="504 after"),
        pytest.param("on_reply", drop, "gone", id="reply lost"),
    ],
)
def test_an_unknown_outcome_is_settled_by_sending_it_again(app, proxy, side, fault, answered):
    getattr(proxy, side)(proxy.complete, fault, times=3)
    work = app.serve(lock="10m")
    work.start()

    work.assert_done_once(1)

    wait_for_value(lambda: app.record("engine_answer"), answered)
    assert len(proxy.seen(proxy.complete)) == 4
    assert len(proxy.delivered()) == 1
