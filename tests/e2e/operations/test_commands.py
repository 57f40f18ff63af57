"""lockstepctl deploy, try and jobs."""

import json

import pytest

from e2e.support.application import function, returning
from harness.models import Process, Task


@pytest.fixture
def model_file(app):
    return lambda key, steps=(): app.model_file(Process(key, steps))


def versions(engine, key):
    return engine.count("/process-definition", key=key)


def test_deploy_makes_a_version_only_of_what_changed(app, engine, lockstep, model_file):
    first, second = app.name("first"), app.name("second")

    output = lockstep.ctl("deploy", model_file(first), model_file(second)).stdout
    lockstep.ctl("deploy", model_file(first), model_file(second, [Task("unserved")]))

    assert first in output
    assert second in output
    assert (versions(engine, first), versions(engine, second)) == (1, 2)


def test_deploy_passes_on_what_the_engine_dislikes(app, lockstep, model_file):
    path = model_file(app.name("model"))
    path.write_text(path.read_text().replace('targetRef="end1"', 'targetRef="nowhere"'))

    assert "nowhere" in lockstep.ctl("deploy", path, expect=1).stderr


def test_deploy_sends_nothing_if_a_file_is_missing(app, engine, lockstep, model_file):
    key = app.name("model")

    result = lockstep.ctl("deploy", model_file(key), lockstep.home / "absent.bpmn", expect=1)

    assert "absent.bpmn" in result.stderr
    assert versions(engine, key) == 0


def test_deploy_does_not_pass_over_a_model_with_another_suffix(app, engine, lockstep, model_file):
    key = app.name("model")
    path = model_file(key).rename(lockstep.home / f"{key}.xml")

    result = lockstep.run(lockstep.lockstepctl, "-c", lockstep.config, "deploy", path)

    assert (result.returncode == 0) == (versions(engine, key) == 1)


DOUBLE = function("doubled := 2 * p_amount;", arguments="p_amount int, out doubled int", returns="")


def test_try_shows_the_outcome_and_rolls_back(app, db, lockstep, proxy):
    work = app.add(DOUBLE)

    outcome = lockstep.ctl_json("try", work.type, '{"amount": 21}')

    assert (outcome["outcome"], outcome["variables"]) == ("complete", {"doubled": 42})
    assert "42" in lockstep.ctl("try", work.type, '{"amount": 21}').stdout
    assert (app.attempts(), app.effects()) == (2, 0)
    assert db.value("select count(*) from lockstep.processed_jobs") == 0
    assert proxy.seen() == []


def test_try_shows_a_bpmn_error(app, lockstep):
    work = app.add(returning("lockstep.bpmn_error('NO_STOCK', 'none left')"))

    outcome = lockstep.ctl_json("try", work.type, "{}")

    assert (outcome["outcome"], outcome["error_code"]) == ("bpmn_error", "NO_STOCK")
    assert outcome["error_message"] == "none left"


@pytest.mark.parametrize(
    ("variables", "reason"),
    [("{}", "amount"), ('{"amount": "many"}', "many"), (json.dumps({"amount": 2**30}), "range")],
)
def test_try_explains_a_failure(app, lockstep, variables, reason):
    result = lockstep.ctl("try", app.add(DOUBLE).type, variables, expect=1)

    assert reason in result.stdout + result.stderr


def test_try_meets_the_constraints_that_a_commit_would(app, lockstep):
    table = "create table late (id int unique deferrable initially deferred);"
    work = app.add(table + function("insert into late values (1), (1);"))

    result = lockstep.ctl("try", work.type, "{}", expect=1)

    assert "late_id_key" in result.stdout + result.stderr


def test_try_refuses_an_unknown_job_and_broken_json(app, lockstep):
    work = app.add(DOUBLE)

    assert "nonsense" in lockstep.ctl("try", "nonsense", "{}", expect=1).stderr
    assert "JSON" in lockstep.ctl("try", work.type, "{amount: 1", expect=1).stderr


def test_jobs_lists_and_filters_what_was_done(app, lockstep, proxy):
    charge, ship = app.add(name="charge"), app.serve(name="ship")
    for work, order in [(charge, "A"), (ship, "A"), (charge, "B")]:
        work.run(business_key=order)
    first, second, third = proxy.delivered()

    def listed(*filters):
        return {row["job_id"] for row in lockstep.ctl_json("jobs", *filters)}

    assert listed() == {first, second, third}
    assert listed("--type", charge.type) == {first, third}
    assert listed("--business-id", "A") == {first, second}
    assert listed("--type", charge.type, "--business-id", "A") == {first}
    assert listed("--job", second) == {second}
    assert listed("--limit", "1") == {third}
    assert listed("--failed") == listed("--business-id", "' or true --") == set()
    assert ship.type in lockstep.ctl("jobs").stdout


def test_jobs_shows_the_text_of_a_failure(app, lockstep):
    work = app.serve(function(r"raise e'out of \x1b[31mpaper';"), retries=1)
    work.start(business_key="A")
    work.wait_for_incident()

    (failure,) = lockstep.ctl_json("jobs", "--failed")

    assert (failure["sqlstate"], failure["business_id"], failure["retries"]) == ("P0001", "A", 0)
    table = lockstep.ctl("jobs", "--failed").stdout
    assert "paper" in table
    assert "\x1b" not in table
