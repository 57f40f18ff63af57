"""One config serves a Camunda 7, as `default`, and a Camunda 8, as `eight`."""

import pytest

from e2e.support.traffic import EngineProxy
from harness.models import Process, Task
from harness.proxy import anything, drop, hold
from harness.waiting import wait_for_value


@pytest.fixture
def proxy8(camunda8):
    with EngineProxy(camunda8) as proxy:
        yield proxy


@pytest.fixture
def add_to_both(camunda8, proxy8, app, lockstep):
    """Like `app.add`, but returns the job type on each engine, by the engine's name."""
    lockstep.configure({"engine eight": {"type": "camunda8", "url": proxy8.url, "poll": "300ms"}})

    def add(**options):
        on_seven = app.add(**options)
        on_eight = on_seven.on(camunda8)
        on_eight.deploy([Task(on_eight.type)])
        return {"default": on_seven, "eight": on_eight}

    yield add
    proxy8.heal()


def test_one_handler_serves_both(add_to_both, db, lockstep):
    works = add_to_both()
    for work in works.values():
        work.start_many(5)

    lockstep.start()

    for work in works.values():
        work.wait_until_finished(5)
    records = db.rows("select engine, count(*) from lockstep.processed_jobs group by 1 order by 1")
    assert records == [("default", 5), ("eight", 5)]


@pytest.mark.parametrize(("chosen", "other"), [("default", "eight"), ("eight", "default")])
def test_the_engine_setting_restricts_a_job_type(add_to_both, app, lockstep, chosen, other):
    restricted, free = add_to_both(name="restricted", engine=chosen), add_to_both(name="free")
    restricted[other].start()

    lockstep.start()

    restricted[chosen].run()
    free[other].run()
    assert [job.locked for job in restricted[other].jobs()] == [False]
    assert app.effects() == 2


def test_an_operation_done_on_one_is_not_repeated_on_the_other(add_to_both, app, lockstep):
    works = add_to_both(idempotency_key="orderId")
    lockstep.start()

    assert [work.run({"orderId": "A"})["attempt"] for work in works.values()] == [1, 1]
    assert app.effects() == 1


@pytest.mark.parametrize("fault", [drop, hold], ids=["down", "hung"])
@pytest.mark.parametrize(("sick", "well"), [("default", "eight"), ("eight", "default")])
def test_one_in_trouble_does_not_hold_up_the_other(
    add_to_both, app, gate, lockstep, proxy, proxy8, fault, sick, well
):
    # A hung request is not given up within the test.
    patient = {"timeout": "10m", "poll_grace": "10m", "connections": 2}
    lockstep.configure({"engine": patient, "engine eight": patient})
    works = add_to_both()
    works[sick].start_many(4)
    lockstep.start()
    gate.wait_for(4)

    with {"default": proxy, "eight": proxy8}[sick].on_request(anything, fault, times=None):
        gate.open()
        wait_for_value(app.effects, 4)
        works[well].start_many(10)
        works[well].wait_until_finished(10)
        assert app.engine_status(well)["state"] == "up"
        if fault is drop:
            app.wait_for_engine("away", sick)

    works[sick].wait_until_finished(4)
    assert app.attempts() == 14


def test_a_backlog_on_one_does_not_starve_the_other(add_to_both, app, db, lockstep):
    db.execute("create function slow() returns void language sql as 'select pg_sleep(0.2)'")
    works = add_to_both(sql="slow", concurrency=1)
    works["default"].deploy([Task(works["default"].type, each=100)])
    works["default"].start()
    lockstep.start()
    lockstep.wait_for_event("job_committed")

    works["eight"].run()

    assert len(lockstep.events("job_committed")) < 50


def test_check_and_status_tell_them_apart(add_to_both, app, lockstep, proxy8):
    add_to_both()
    proxy8.on_request(anything, drop, times=None)
    lockstep.start()

    app.wait_for_engine("up")
    app.wait_for_engine("away", "eight")

    results = {each["subject"]: each["result"] for each in lockstep.ctl_json("check", expect=1)}
    assert (results["engine default"], results["engine eight"]) == ("ok", "problem")
    assert lockstep.metric("lockstep_engine_up", engine="default") == 1
    assert lockstep.metric("lockstep_engine_up", engine="eight") == 0


def test_deploy_must_be_told_which(add_to_both, app, camunda8, lockstep, proxy, proxy8):
    key = app.name("model")
    file = app.model_file(Process(key, []), "camunda8")

    assert "--engine" in lockstep.ctl("deploy", file, expect=1).stderr
    assert "nine" in lockstep.ctl("deploy", "--engine", "nine", file, expect=1).stderr
    assert proxy8.seen() == []
    lockstep.ctl("deploy", "--engine", "eight", file)

    assert camunda8.finished(camunda8.start(key))
    assert proxy.seen() == []
