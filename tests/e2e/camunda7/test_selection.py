"""Which external tasks are fetched, and in what order."""

import pytest

from harness.models import Process, Task


def test_higher_priorities_run_first(app, db, engine, lockstep):
    work = app.add(concurrency=1)
    for priority in (3, 9, 1, 7, 5):
        work.deploy([Task(work.type, priority=priority)])
        work.start(business_key=str(priority))

    lockstep.start()

    work.assert_done_once(5)
    assert db.column("select business_id from effects order by id") == list("97531")


def test_priority_can_be_turned_off(app, lockstep, proxy):
    lockstep.configure({"engine": {"priority": "no"}})

    app.serve().run()

    assert not any(fetch.request.json.get("usePriority") for fetch in proxy.seen(proxy.fetch))


@pytest.mark.parametrize(
    ("settings", "served"),
    [
        ({}, {"plain", "north", "south", "tagged", "other"}),
        ({"tenant": "north"}, {"north"}),
        ({"tenant": "north, south"}, {"north", "south"}),
        ({"without_tenant": "yes"}, {"plain", "tagged", "other"}),
        ({"version_tag": "v2"}, {"tagged"}),
        ({"process": "{other}"}, {"other"}),
        ({"definition": "{plain}"}, {"plain"}),
    ],
    ids=lambda value: ",".join(sorted(value)),
)
def test_filters_leave_other_tasks_alone(app, db, engine, lockstep, proxy, settings, served):
    work = app.add()
    steps = [Task(work.type)]
    names = {"plain": work.deploy(steps), "other": app.name("other")}
    work.start(business_key="plain")
    for tenant in ("north", "south"):
        work.deploy(steps, tenant=tenant)
        work.start(business_key=tenant, tenant=tenant)
    work.deploy(steps, version_tag="v2")
    work.start(business_key="tagged")
    engine.deploy(Process(names["other"], steps))
    engine.start(names["other"], business_key="other")
    work.configure(**{key: value.format(**names) for key, value in settings.items()})

    lockstep.start()

    proxy.wait_for(proxy.complete, len(served))
    proxy.wait_for_more(proxy.fetch, 2)
    assert len(proxy.delivered()) == len(served)
    assert set(db.column("select business_id from effects")) == served


def test_the_tenant_reaches_the_handler_and_the_record(app):
    work = app.serve(
        "create function whose(job lockstep.job, out owner text)"
        " language sql as 'select job.tenant'"
    )
    work.deploy([Task(work.type)], tenant="north")

    assert work.run(tenant="north") == {"owner": "north"}
    assert app.record("tenant") == "north"


def test_idle_job_types_share_one_poll(app, lockstep, proxy):
    types = {app.name(f"idle{number}") for number in range(10)}
    lockstep.configure({f"job {name}": {"sql": "take_effect"} for name in types})
    lockstep.start()

    *_, previous, latest = proxy.wait_for(proxy.fetch, 15)

    assert {topic["topicName"] for topic in latest.request.json["topics"]} == types
    assert previous.ended <= latest.started
