"""A job learns its business id from the link table where the engine does not tell it."""

import pytest

from e2e.support.application import function
from e2e.support.outbox import by_both_routes, on_both_dialects
from harness.models import Call, Task
from harness.proxy import drop, hold
from harness.waiting import wait_until

pytestmark = on_both_dialects


def business_ids(db):
    return db.column("select business_id from effects order by id")


@by_both_routes
def test_each_job_gets_the_id_of_its_own_start(app, db, order, outbox):
    work = app.serve(
        "create function note(job lockstep.job, expected text) returns void language sql"
        " as 'select leave_effect(job, expected)'"
    )

    for n in range(10):
        outbox.start_process(work.type, f"{order}-{n}", {"expected": f"{order}-{n}"})

    work.assert_done_once(10)
    assert db.value("select bool_and(business_id is not distinct from note) from effects")
    recorded = db.column("select business_id from lockstep.processed_jobs order by 1")
    assert recorded == [f"{order}-{n}" for n in range(10)]


@pytest.mark.parametrize("bare", [False, True], ids=["passing all", "passing nothing"])
def test_a_job_two_calls_down_gets_it(app, db, deploy, order, outbox, bare):
    work = app.serve()
    middle = deploy(Call(work.type, bare=bare), name="middle")

    outbox.start_process(deploy(Call(middle, bare=bare)), order)

    work.assert_done_once(1)
    assert business_ids(db) == [order]


def test_a_job_of_a_start_by_message_gets_it(app, db, order, outbox):
    work = app.serve()
    work.deploy([Task(work.type)], start_message=app.name("placed"))

    outbox.start_process(work.type, order, message=app.name("placed"))

    work.assert_done_once(1)
    assert business_ids(db) == [order]


@pytest.mark.parametrize("called", [False, True], ids=["own", "called"])
def test_a_job_that_comes_before_the_starts_reply_gets_it(
    app, db, deploy, order, outbox, proxy, called
):
    work = app.serve()

    with proxy.on_reply(proxy.start, hold):
        event = outbox.start_process(deploy(Call(work.type)) if called else work.type, order)
        work.assert_done_once(1)
        assert outbox.status(event) == "pending"

    assert business_ids(db) == [order]


@pytest.mark.parametrize("fault", [hold, drop])
def test_an_early_job_of_a_call_that_passes_nothing_gets_it(
    app, db, deploy, order, outbox, proxy, fault
):
    work = app.serve()

    with proxy.on_reply(proxy.start, fault) as rule:
        outbox.start_process(deploy(Call(work.type, bare=True)), order)
        wait_until(lambda: rule.hits and proxy.delivered(), "the job")

    work.assert_done_once(1)
    assert business_ids(db) == [order]


def test_an_instance_started_by_others_has_none(app, db, order, outbox):
    work = app.serve()
    outbox.start_process(work.type, order)
    work.assert_done_once(1)

    work.run()
    work.run({"lockstepEventId": "not an id"})

    assert business_ids(db) == [order, None, None]


def test_a_handler_does_not_see_the_variable_that_carries_the_link(app, db, order, outbox):
    seen = "update effects set note = job.variables::text;"
    work = app.serve(function(seen), variables="*")

    outbox.start_process(work.type, order, {"n": 7})

    work.assert_done_once(1)
    assert db.value("select note::jsonb from effects") == {"n": 7}
