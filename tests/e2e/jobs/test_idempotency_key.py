"""With `idempotency_key`, a business operation happens once even in a restarted instance."""

import secrets

from e2e.support.application import returning
from harness.models import Task
from harness.waiting import wait_until


def test_instances_with_one_key_share_the_first_result(app, db, proxy):
    work = app.serve(idempotency_key="orderId, step")

    results = [
        work.run({"orderId": order, "step": step})["attempt"]
        for order, step in [("A", "1"), ("A", "1"), ("A", "2"), ("B", "1")]
    ]

    assert results == [1, 1, 2, 3]
    assert app.effects() == 3
    first, second = proxy.delivered()[:2]
    shared = "select job_id, replay_of from lockstep.processed_jobs where replay_of is not null"
    assert db.rows(shared) == [(second, first)]


def test_the_parts_of_a_key_cannot_run_together(app):
    work = app.serve(idempotency_key="a, b")

    for a, b in [("1", "23"), ("12", "3"), ("1,2", "3"), ("1", "2,3")]:
        work.run({"a": a, "b": b})

    assert app.effects() == 4


def test_a_key_is_scoped_to_its_element(app):
    work = app.serve(idempotency_key="orderId", model=lambda job: [Task(job), Task(job)])

    work.run({"orderId": "A"})
    work.run({"orderId": "A"})

    assert app.effects() == 2


def test_a_key_outlives_the_models_version(app):
    work = app.serve(idempotency_key="orderId")
    work.run({"orderId": "A"})

    work.deploy([Task(work.type)], version_tag="2")
    work.run({"orderId": "A"})

    assert app.effects() == 1


def test_only_completions_are_shared(app):
    outcome = "case attempt when 1 then lockstep.bpmn_error('NO') else lockstep.complete() end"
    work = app.serve(
        returning(outcome),
        idempotency_key="orderId",
        model=lambda job: [Task(job, catch={"NO": []})],
    )

    for _ in range(3):
        work.run({"orderId": "A"})

    assert app.attempts() == 2


def test_jobs_that_race_with_one_key_take_effect_once(app, gate):
    work = app.serve(idempotency_key="orderId")
    instances = [work.start({"orderId": "A"}) for _ in range(3)]
    wait_until(lambda: work.status()["running"] == 3, "all three to run")

    gate.open()

    assert len({work.result(instance)["attempt"] for instance in instances}) == 1
    assert app.effects() == 1
    work.assert_nothing_spent()


def test_a_key_may_be_longer_than_an_index_entry(app):
    work = app.serve(idempotency_key="orderId")
    incompressible = secrets.token_urlsafe(2900)

    assert [work.run({"orderId": incompressible})["attempt"] for _ in range(2)] == [1, 1]


def test_a_missing_part_of_the_key_is_an_incident(app):
    work = app.serve(idempotency_key="orderId")
    work.start()

    assert "orderId" in work.wait_for_incident().message
    assert app.attempts() == 0
