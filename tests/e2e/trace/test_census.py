"""lockstepctl versions and adopt."""

from e2e.support.outbox import on_both_dialects
from harness.models import Call, Process, Task, UserTask
from harness.proxy import answer
from harness.waiting import wait_for_value


@on_both_dialects
def test_versions_shows_what_old_instances_still_need(app, engine):
    old, new = app.name("old"), app.name("new")
    work = app.add(model=lambda job: [UserTask("wait"), Task(old), Task(job), Task(old)])
    instances = work.start_many(2)
    work.deploy([Task(app.name("never-started"))])
    work.deploy([Task(work.type), Task(new)])

    def versions(*options):
        fields = ("version", "latest", "running", "job_types", "unserved")
        rows = app.lockstep.ctl_json("versions", work.type, *options)
        return [tuple(row[field] for field in fields) for row in rows]

    latest = (3, True, 0, [work.type, new], [new])
    assert versions() == [(1, False, 2, [old, work.type], [old]), latest]
    assert [version for version, *_ in versions("--type", old)] == [1]
    assert f"{old}, {work.type}\n" in app.lockstep.ctl("versions", work.type).stdout

    for instance in instances:
        engine.cancel(instance)
    assert (versions(), versions("--type", old)) == ([latest], [])
    assert "no process" in app.lockstep.ctl("versions", old, expect=1).stderr


@on_both_dialects
def test_adopted_instances_can_be_cancelled(app, order, operator, outbox, deploy, launch, engine):
    process = deploy(UserTask("pack"))
    keyed, numbered = launch(process), engine.start(process, {"number": 42})
    engine.cancel(engine.start(process, business_key="over"))
    launch(deploy(Call(process), name="caller"))

    def adopt(*options, expect=0):
        rows = operator.repair("adopt", process, *options, expect=expect)
        return {row["instance_id"]: (row["business_id"], row["done"]) for row in rows}

    def linked():
        return dict(app.db.rows("select instance_id, business_id from lockstep.instances"))

    assert adopt("--dry-run", expect=1) == {keyed: (order, True), numbered: (None, False)}
    assert linked() == {}
    assert adopt("--business-id", order) == {keyed: (order, True)}
    assert adopt("--variable", "number") == {numbered: ("42", True)}
    assert adopt() == {}
    assert linked() == {keyed: order, numbered: "42"}
    assert operator.actions() == [("adopt", keyed, order), ("adopt", numbered, "42")]

    app.lockstep.start()
    outbox.wait_for(outbox.start_process(process, order), "skipped")
    outbox.cancel_process(process, "42")
    wait_for_value(lambda: engine.user_tasks(numbered), [])
    assert engine.user_tasks(keyed) == ["pack"]


def test_adopt_follows_the_cursor_of_camunda_8(app, operator, camunda8):
    app.lockstep.configure({"engine": {"type": "camunda8", "url": camunda8.url}})
    camunda8.deploy(Process("order", [UserTask("pack")]))
    for number in range(1001):
        camunda8.start("order", {"number": number})

    assert len(operator.repair("adopt", "order", "--variable", "number")) == 1001
    assert app.db.value("select count(distinct business_id) from lockstep.instances") == 1001


def test_adopt_overlaps_the_pages_of_camunda_7_and_takes_each_instance_once(app, operator):
    instances = [{"id": f"i{n}", "businessKey": f"order-{n}"} for n in range(1050)]
    for first in (0, 900):
        page = answer(200, instances[first:][:1000])
        app.proxy.on_request(
            lambda request, first=first: f"firstResult={first}" in request.path, page
        )

    assert len(operator.repair("adopt", "order")) == 1050
