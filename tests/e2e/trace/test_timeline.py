"""The view, the ways to find a business id, and the page."""

import pytest

from e2e.support.databases import add_role
from e2e.support.outbox import on_both_dialects
from harness.browser import chromium
from harness.models import Receive, Task, UserTask
from harness.waiting import wait_for_value

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
SUBMIT = """
    create function submit(p_process text, p_order text) returns void language sql as $$
        insert into orders values (p_order, 'NEW');
        select lockstep.start_process(p_process, p_order, jsonb_build_object('key', p_order));
    $$
"""
HOSTILE = "</title><script>alert(1)</script><img src=x onerror=alert(2)>&amp;\"'"


@on_both_dialects
def test_every_id_leads_to_the_same_story(app, admin, unique, order, operator, inbox, paid):
    work = app.add("pay", model=lambda job: [Task(job), Receive(paid), UserTask("pack")])
    inbox.add_command(SUBMIT, business_id="/order")
    inbox.add_source(None, message=paid)
    app.lockstep.start()
    parent = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
    assert inbox.command({"process": work.type, "order": order}, parent).status == 200
    operator.wait_for(order, "waiting_for_message")
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    inbox.store("callback", order)
    operator.wait_for(order, "waiting_for_person")
    app.lockstep.ctl("reconcile")

    reader = add_role(admin, app.db, f"{unique}_reader", member_of="lockstep_reader")
    story = reader.rows(
        "select lane, kind, status from lockstep.timeline where business_id = %s", order
    )
    # The reply to a start is stored while its first job already runs.
    delivered = ("engine", "start", "delivered")
    assert delivered in story[2:]
    assert [entry for entry in story if entry != delivered] == [
        ("application", "command", "committed"),
        ("database", "start", "enqueued"),
        ("database", "job", "complete"),
        ("database", "transition", "PAID"),
        ("engine", "completion", "accepted"),
        ("application", "callback", "received"),
        ("database", "message", "enqueued"),
        ("database", "callback", "processed"),
        ("engine", "message", "delivered"),
    ]
    job, instance = app.record("job_id", "instance_id")
    ids = {
        order: "business",
        instance: "instance",
        job: "job",
        str(app.db.value("select id from lockstep.commands")): "command",
        str(app.db.value("select event_id from lockstep.instances")): "event",
        "callback": "event",
        TRACE_ID: "correlation",
        f"00-{TRACE_ID}-1111111111111111-00": "correlation",
    }
    for id, found_as in ids.items():
        trace = operator.trace(id)
        assert (trace.document["business_id"], trace.document["found_as"]) == (order, found_as)
        assert trace.entries == [entry[1:] for entry in story]
    latest = operator.trace(order, "--limit", "2")
    assert latest.entries == [entry[1:] for entry in story[-2:]]
    assert "8 earlier entries" in latest.document["limits"][0]


@on_both_dialects
def test_instances_that_lockstep_did_not_start(app, order, operator, deploy, launch):
    work = app.serve(business_id="key", model=lambda job: [Task(job), UserTask("pack")])
    worked, untouched = launch(work.type), app.engine.start(deploy(UserTask("wait")))
    wait_for_value(lambda: app.engine.user_tasks(worked), ["pack"])

    assert operator.trace(worked).document["business_id"] == order
    assert operator.trace(order).waits == [("user_task", "pack")]
    assert operator.trace(untouched).waits == [("user_task", "wait")]
    assert "nothing is known about nobody" in app.lockstep.ctl("trace", "nobody", expect=1).stderr


def test_an_id_with_two_meanings_shows_one_story_and_names_the_other(app, operator, outbox):
    app.db.execute(
        "insert into lockstep.links (event_id, position, engine, process, business_id, instance_id)"
        " values (gen_random_uuid(), 0, 'other', 'process', '1001', '1002')"
    )
    outbox.start_process("process", "1002")

    assert operator.trace("1001").entries == []
    trace = operator.trace("1002")
    assert trace.entries == [("start", "pending")]
    assert trace.document["also"] == [{"found_as": "instance", "business_id": "1001"}]


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page()


def test_hostile_text_stays_text_in_the_terminal_and_in_the_lanes_of_the_page(
    app, orders, outbox, page
):
    orders.add(HOSTILE)
    outbox.begin_command(HOSTILE, "key", HOSTILE)
    outbox.transition("orders", HOSTILE, "PAID", reason=f"{HOSTILE}\x1b[2J\nforged")
    app.lockstep.start()
    outbox.wait_for(outbox.start_process(HOSTILE, HOSTILE), "dead")
    outbox.wait_for(outbox.cancel_process(HOSTILE, HOSTILE), "delivered")
    file = app.lockstep.home / "trace.html"
    file.write_text(app.lockstep.ctl("trace", "--html", HOSTILE).stdout)
    happenings = []
    for kind in ("request", "dialog", "console", "pageerror"):
        page.on(kind, lambda happening: happenings.append(happening))

    page.goto(file.as_uri())

    assert [happening.url for happening in happenings] == [file.as_uri()]
    assert page.locator("script, img").count() == 0
    assert (page.title(), page.inner_text("h1")) == (f"Trace of {HOSTILE}", HOSTILE)
    shown = f"NEW -> PAID ({HOSTILE}\\u001b[2J\\nforged)"
    lanes = {"application": f"command {HOSTILE}", "database": shown, "engine": "cancellation of"}
    for lane, text in lanes.items():
        heading = page.get_by_role("columnheader", name=lane).bounding_box()
        card = page.locator("td .card").get_by_text(text).last.bounding_box()
        assert heading["x"] <= card["x"] < heading["x"] + heading["width"]
    assert shown in app.lockstep.ctl("trace", HOSTILE).stdout
