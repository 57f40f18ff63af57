"""Camunda 8 hands out only the jobs of the tenants that a fetch names."""

import pytest

from harness.models import Process, Task
from harness.waiting import wait_until

pytestmark = [
    pytest.mark.usefixtures("stand_in"),
    pytest.mark.parametrize("stand_in", [{"tenants": ["north", "south"]}], ids=[""], indirect=True),
]


@pytest.mark.parametrize(
    ("of_engine", "of_job", "served"),
    [
        pytest.param(None, {}, {None}, id="none named"),
        pytest.param("north", {}, {"north"}, id="the engine's"),
        pytest.param("north", {"tenant": "south"}, {"south"}, id="the job's wins"),
        pytest.param(None, {"tenant": "north, south"}, {"north", "south"}, id="several"),
        pytest.param("north", {"without_tenant": "yes"}, {None}, id="without"),
    ],
)
def test_only_the_named_tenants_are_served(app, db, lockstep, proxy, of_engine, of_job, served):
    lockstep.configure({"engine": {"tenant": of_engine}})
    work = app.add(**of_job)
    for tenant in (None, "north", "south"):
        work.deploy([Task(work.type)], tenant=tenant)
        work.start(tenant=tenant)

    lockstep.start()

    work.wait_until_finished(len(served))
    proxy.wait_for_more(proxy.fetch, 2)
    assert len(proxy.delivered()) == len(served)
    assert set(db.column("select tenant from lockstep.processed_jobs")) == served


def test_a_forbidden_tenant_shows_and_stops_only_its_own_job_type(app, lockstep, proxy):
    forbidden = app.add(name="forbidden", tenant="west")
    work = app.serve()
    proxy.wait_for(lambda each: each.status == 403, 2)

    work.run()

    wait_until(lambda: "403" in (forbidden.status().get("detail") or ""), "status to say why")
    assert lockstep.events("fetch_failed", type=forbidden.type)


def test_deploy_goes_to_the_engines_tenant(app, engine, lockstep):
    lockstep.configure({"engine": {"tenant": "south"}})

    lockstep.ctl("deploy", app.model_file(Process("order", [])))

    assert engine.finished(engine.start("order", tenant="south"))


def test_the_official_clients_variable_names_the_tenant(app, lockstep):
    lockstep.environment["CAMUNDA_DEFAULT_TENANT_ID"] = "north"
    work = app.serve()
    work.deploy([Task(work.type)], tenant="north")

    work.run(tenant="north")
