"""A rebuilt cluster hands out old keys again. They must never get an old job's outcome."""

from contextlib import contextmanager

import pytest

from camunda8 import Client, StandIn
from harness.models import Task
from harness.processes import free_port
from harness.waiting import wait_until

ORDER = {"orderId": "A", "amount": 1}


@pytest.fixture
def stand_in(request):
    with StandIn(cluster_id=getattr(request, "param", None), port=free_port()) as server:
        yield server


@pytest.fixture
def work(stand_in, app, lockstep):
    """A job type that has had one job, from a cluster that is now gone."""
    lockstep.configure({"engine": {"url": stand_in.url}})
    work = app.serve(business_id="orderId")
    work.run(ORDER)
    stand_in.stop()
    wait_until(lambda: "connect" in app.wait_for_engine("away"), "a refused connection")
    return work


@contextmanager
def rebuilt(stand_in, work, cluster_id=None):
    with StandIn(cluster_id=cluster_id, port=stand_in.port) as server:
        again = work.on(Client(server.url))
        again.deploy([Task(work.type)])
        yield again


def assert_incident_and_no_replay(app, again):
    incident = again.wait_for_incident()
    assert "rebuilt" in incident.message
    assert app.record("job_id", "replays") == (incident.job, 0)
    assert app.attempts() == 1
    return incident


@pytest.mark.parametrize("stand_in", ["first"], indirect=True)
def test_another_cluster_id_is_an_incident(stand_in, app, work):
    with rebuilt(stand_in, work, cluster_id="second") as again:
        again.start(ORDER)

        assert assert_incident_and_no_replay(app, again).instance == app.record("instance_id")


def test_another_business_id_is_an_incident(stand_in, app, work):
    with rebuilt(stand_in, work) as again:
        again.start(ORDER | {"orderId": "B"})

        assert assert_incident_and_no_replay(app, again).instance == app.record("instance_id")


def test_another_instance_is_an_incident(stand_in, app, work):
    with rebuilt(stand_in, work) as again:
        # One key more before the instance's and one fewer after it leave the job's as it was.
        again.deploy([Task(work.type)])
        again.start({"orderId": "A"})

        assert assert_incident_and_no_replay(app, again).instance != app.record("instance_id")


def test_under_a_new_name_its_jobs_are_new(stand_in, app, db, lockstep, work):
    lockstep.stop()
    lockstep.configure({"engine rebuilt": lockstep.sections.pop("engine")})

    with rebuilt(stand_in, work) as again:
        lockstep.start()

        assert again.run(ORDER)["attempt"] == 2

    records = db.rows("select count(*), count(distinct job_id) from lockstep.processed_jobs")
    assert records == [(2, 1)]
