"""lockstep.processed_jobs tells what was committed, and what the engine made of it."""

from harness.models import Task
from harness.proxy import hold
from harness.waiting import wait_for_value


def test_a_committed_job_is_described(app, proxy):
    work = app.serve(business_id="orderId")
    definition = work.deploy([Task(work.type, id="charge")])
    instance = work.start({"orderId": "order-1"})
    work.result(instance)

    expected = {
        "engine": "default",
        "job_id": proxy.delivered()[0],
        "job_type": work.type,
        "instance_id": instance,
        "process": work.type,
        "definition": definition,
        "element": "charge",
        "business_id": "order-1",
        "outcome": "complete",
        "variables": {"attempt": 1},
        "replays": 0,
    }
    assert dict(zip(expected, app.record(*expected), strict=True)) == expected


def test_the_engines_answer_is_recorded_after_the_commit(app, proxy):
    work = app.serve()
    with proxy.on_request(proxy.complete, hold):
        work.start()
        proxy.wait_for(proxy.complete)
        assert app.record("engine_answer", "answered_at") == (None, None)

    wait_for_value(lambda: app.record("engine_answer"), "accepted")

    assert app.record("answered_at >= processed_at")


def test_an_effect_whose_job_was_cancelled_is_recorded_as_gone(app, engine, proxy):
    work = app.serve()
    with proxy.on_request(proxy.complete, hold):
        instance = work.start()
        proxy.wait_for(proxy.complete)
        engine.cancel(instance)

    wait_for_value(lambda: app.record("engine_answer"), "gone")

    assert len(proxy.seen(proxy.complete)) == 1
    assert proxy.seen(proxy.fail) == []


def test_answers_are_written_before_a_stop(app, lockstep):
    app.serve().run()

    assert lockstep.stop() == 0

    assert app.record("engine_answer") == "accepted"
