"""A handler chooses its outcome by returning a lockstep.outcome."""

import pytest

from e2e.support.application import returning
from harness.models import Call, Process, Subprocess, Task, UserTask
from harness.proxy import drop
from harness.waiting import wait_for_value

NO_STOCK = returning("""lockstep.bpmn_error('NO_STOCK', 'none left', '{"missing": 2}')""")
HANDLED = [UserTask("handled")]


@pytest.mark.parametrize(
    ("outcome", "variables"),
    [("""lockstep.complete('{"paid": true}')""", {"paid": True}), ("lockstep.complete()", {})],
)
def test_complete_commits_and_sets_variables(app, outcome, variables):
    assert app.serve(returning(outcome)).run() == variables
    assert app.effects() == 1


def test_fail_rolls_back_and_spends_a_retry_each_time(app, db):
    work = app.serve(returning("lockstep.fail('the warehouse is closed')"), retries=2)
    work.start()

    work.wait_for_incident()

    assert work.failures() == [1, 0]
    assert app.effects() == 0
    assert db.column("select message from lockstep.job_failures") == ["the warehouse is closed"] * 2


def test_fail_can_say_when_to_try_again(app, proxy):
    outcome = """
        case attempt when 1 then lockstep.fail('later', interval '1.5 s')
        else lockstep.complete() end
    """
    app.serve(returning(outcome), backoff="5m").run()

    (failure,) = proxy.seen(proxy.fail)
    assert proxy.seen(proxy.delivery)[1].ended - failure.started >= 1.49
    assert app.effects() == 1


def test_a_bpmn_error_commits_and_takes_the_error_path(app, engine):
    catch = {"OTHER": [UserTask("wrong")], "NO_STOCK": HANDLED}
    work = app.serve(NO_STOCK, model=lambda job: [Task(job, catch=catch)])
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    assert engine.variables(instance)["missing"] == 2
    assert app.effects() == 1
    assert app.record("outcome", "error_code", "error_message") == (
        "bpmn_error",
        "NO_STOCK",
        "none left",
    )
    work.assert_nothing_spent()


def test_a_lost_bpmn_error_is_repeated_without_running_the_handler(app, engine, proxy):
    proxy.on_request(proxy.bpmn_error, drop)
    work = app.serve(
        NO_STOCK, lock="1s", model=lambda job: [Task(job, catch={"NO_STOCK": HANDLED})]
    )
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    assert app.attempts() == 1
    work.assert_nothing_spent()


CAUGHT = {
    "by a catch-all": lambda job: {"steps": [Task(job, catch={None: HANDLED})]},
    "on an outer subprocess": lambda job: {
        "steps": [Subprocess([Subprocess([Task(job)])], catch={"NO_STOCK": HANDLED})]
    },
    "by the process's event subprocess": lambda job: {
        "steps": [Subprocess([Task(job)])],
        "handle": {"NO_STOCK": HANDLED},
    },
    "by a subprocess's event subprocess": lambda job: {
        "steps": [Subprocess([Task(job)], handle={None: HANDLED})]
    },
    "on a multi-instance task": lambda job: {
        "steps": [Task(job, each=1, catch={"NO_STOCK": HANDLED})]
    },
}


@pytest.mark.parametrize("where", CAUGHT)
def test_a_bpmn_error_is_caught(app, engine, where):
    work = app.serve(NO_STOCK)
    work.deploy(**CAUGHT[where](work.type))
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["handled"])

    work.assert_nothing_spent()


UNCAUGHT = {
    "nothing catches": lambda job: {"steps": [Task(job)]},
    "another code": lambda job: {"steps": [Task(job, catch={"OTHER": []})], "handle": {"X": []}},
    "another task's boundary": lambda job: {
        "steps": [Task(job), Task("never", catch={"NO_STOCK": []})]
    },
    "another subprocess's handler": lambda job: {
        "steps": [Task(job), Subprocess([], handle={"NO_STOCK": []})]
    },
}


@pytest.mark.parametrize("why", UNCAUGHT)
def test_an_uncaught_bpmn_error_is_an_incident_and_does_not_end_the_instance(app, engine, why):
    work = app.serve(NO_STOCK)
    work.deploy(**UNCAUGHT[why](work.type))
    instance = work.start()

    assert "NO_STOCK" in work.wait_for_incident().message

    assert not engine.finished(instance)
    assert app.effects() == 1


def test_whether_a_caller_catches_is_decided_for_each_instance(app, engine):
    work = app.serve(NO_STOCK)
    middle, careful, careless = (app.name(word) for word in ("middle", "careful", "careless"))
    engine.deploy(Process(middle, [Call(work.type)]))
    engine.deploy(Process(careful, [Call(middle, catch={"NO_STOCK": HANDLED})]))
    engine.deploy(Process(careless, [Call(middle), Call(middle, catch={"NO_STOCK": HANDLED})]))

    caught = engine.start(careful)
    wait_for_value(lambda: engine.user_tasks(caught), ["handled"])
    uncaught = engine.start(careless)

    assert "NO_STOCK" in work.wait_for_incident().message
    assert not engine.finished(uncaught)


def test_whether_the_model_catches_is_decided_for_each_version(app, engine):
    work = app.serve(NO_STOCK, model=lambda job: [Task(job, catch={"NO_STOCK": []})])
    work.run()

    work.deploy([Task(work.type)])
    instance = work.start()

    assert work.wait_for_incident().instance == instance
