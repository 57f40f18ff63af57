"""lockstepctl outbox: why an event waits, retry and skip; and the outbox's metrics."""

import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from e2e.support.receiver import carrying
from harness.models import UserTask
from harness.proxy import answer, anything, drop, hold
from harness.waiting import holds_for, wait_for_value, wait_until


@pytest.fixture
def jam(hooks, lockstep, outbox):
    """A dead event of the key `a`, and the two behind it. A second try would be accepted."""
    events = [outbox.publish("hooks", "changed", "a", business_id="order-1") for _ in range(3)]
    hooks.on_request(carrying(events[0]), answer(400))
    lockstep.start()
    outbox.wait_for(events[0], "dead")
    return events


def listed(lockstep, *options):
    return {event["id"]: event for event in lockstep.ctl_json("outbox", *options)}


def actions(db):
    return db.rows("select action, subject, business_id, reason from lockstep.operator_actions")


def test_the_list_says_why_an_event_waits_and_what_it_blocks(jam, lockstep, outbox):
    dead, follower, _ = jam
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    scheduled = outbox.publish("hooks", "changed", "b", not_before=tomorrow)

    events = listed(lockstep)

    assert events.keys() == {*jam, scheduled}
    assert [events[event]["blocks"] for event in (dead, follower, scheduled)] == [2, 0, 0]
    assert "400" in events[dead]["detail"]
    assert "retry" in events[dead]["why"]
    assert dead in events[follower]["why"]
    assert f"{tomorrow:%Y-%m-%d}" in events[scheduled]["why"]
    assert re.search(rf"{dead}.* dead ", lockstep.ctl("outbox").stdout)


def test_the_list_is_filtered_and_needs_no_daemon(jam, lockstep, outbox):
    outbox.wait_for(done := outbox.publish("hooks", "changed", "b"), "delivered")
    lockstep.stop()

    assert listed(lockstep).keys() == set(jam)
    assert listed(lockstep, "--all").keys() == {*jam, done}
    assert listed(lockstep, "--status", "dead").keys() == {jam[0]}
    assert listed(lockstep, "--key", "b").keys() == {done}
    assert listed(lockstep, "--business-id", "order-1").keys() == set(jam)
    assert len(listed(lockstep, "--limit", "2")) == 2


@by_both_routes
def test_a_retry_frees_the_key_in_order_and_is_audited(db, jam, lockstep, outbox, receiver):
    lockstep.ctl("outbox", "retry", jam[0], "--reason", "the receiver's fixed")

    outbox.wait_for_all(delivered=3)
    assert receiver.events() == jam
    assert actions(db) == [("outbox retry", jam[0], "order-1", "the receiver's fixed")]
    assert db.value("select operator from lockstep.operator_actions")


@by_both_routes
def test_a_skip_frees_the_key_and_is_audited(db, jam, lockstep, outbox, receiver):
    lockstep.ctl("outbox", "skip", "--status", "dead", "--reason", "a test order")

    outbox.wait_for_all(skipped=1, delivered=2)
    assert receiver.events() == jam[1:]
    assert actions(db) == [("outbox skip", jam[0], "order-1", "a test order")]


def test_skipping_a_follower_does_not_unblock_the_rest(catch_up, jam, lockstep, outbox):
    lockstep.ctl("outbox", "skip", jam[1], "--reason", "obsolete")

    catch_up()

    assert [outbox.status(event) for event in jam] == ["dead", "skipped", "pending"]


@pytest.mark.parametrize("action", ["retry", "skip"])
def test_a_dry_run_or_a_vague_command_changes_nothing(catch_up, db, jam, lockstep, outbox, action):
    assert jam[0] in lockstep.ctl("outbox", action, jam[0], "--reason", "r", "--dry-run").stdout
    lockstep.ctl("outbox", action, jam[0], expect=64)
    lockstep.ctl("outbox", action, "--reason", "r", expect=64)
    lockstep.ctl("outbox", action, str(uuid.uuid4()), "--reason", "r", expect=1)

    catch_up()

    assert outbox.status(jam[0]) == "dead"
    assert actions(db) == []


@pytest.mark.parametrize("action", ["retry", "skip"])
def test_an_event_in_flight_or_delivered_is_left_alone(db, hooks, lockstep, outbox, action):
    event = outbox.publish("hooks", "changed", "a")
    with hooks.on_request(anything, hold):
        lockstep.start()
        wait_until(hooks.seen, "the request")
        lockstep.ctl("outbox", action, event, "--reason", "r", expect=1)
    outbox.wait_for(event, "delivered")

    lockstep.ctl("outbox", action, event, "--reason", "r", expect=1)

    assert (outbox.status(event), actions(db)) == ("delivered", [])


@on_both_dialects
def test_a_dead_start_is_retried_once_its_process_is_deployed(app, deploy, lockstep, order, outbox):
    lockstep.start()
    outbox.wait_for(event := outbox.start_process(app.name("process"), order), "dead")
    deploy(UserTask("open"))

    lockstep.ctl("outbox", "retry", "--business-id", order, "--reason", "deployed")

    assert outbox.wait_for(event, "delivered")["instance_id"]


def test_an_unknown_start_can_be_retried_before_its_settle_time(
    deploy, lockstep, order, outbox, proxy
):
    lockstep.configure({"engine": {"settle": "10m"}})
    proxy.on_request(proxy.start, drop)
    lockstep.start()
    outbox.wait_for(event := outbox.start_process(deploy(), order), "unknown")

    lockstep.ctl("outbox", "retry", event, "--reason", "it is not in the engine")

    outbox.wait_for(event, "delivered")


def test_the_backlog_shows_in_status_and_metrics(jam, lockstep, outbox):
    def gauges():
        pending = lockstep.metric("workflow_outbox_pending_total")
        return pending, lockstep.metric("lockstep_outbox_oldest_seconds") > 0

    def counted(status):
        return lockstep.metric("lockstep_outbox_events_total", target=target, status=status)

    target = "destination:hooks"
    wait_for_value(gauges, (3, True))
    assert lockstep.status()["outbox"]["pending"] == 3
    assert lockstep.metric("workflow_outbox_publish_failure_total", target=target) == 1
    assert lockstep.wait_for_event("event_dead")["business_id"] == "order-1"

    lockstep.ctl("outbox", "retry", jam[0], "--reason", "r")

    wait_for_value(gauges, (0, False))
    assert (counted("dead"), counted("delivered")) == (1, 3)


def test_the_named_metrics_exist_before_the_first_event(lockstep):
    lockstep.start()

    for name in ("workflow_outbox_pending_total", "workflow_outbox_publish_failure_total"):
        assert lockstep.metric(name) == 0


@pytest.mark.private_cluster
def test_committed_transitions_are_counted_once(db, lockstep, outbox):
    # A transaction that is open anywhere in the cluster delays the count.
    db.execute("create table orders as select generate_series(1, 3) id, 'NEW' status, 0 version")
    outbox.define_transitions("orders", {"NEW": ["PAID"]})
    lockstep.start()
    outbox.publish("nowhere", "changed", "a")
    wait_for_value(lambda: lockstep.status()["outbox"]["pending"], 1)

    with outbox.transaction() as slow, outbox.transaction() as undone:
        slow.transition("orders", 1, "PAID")
        undone.transition("orders", 2, "PAID")
        outbox.transition("orders", 3, "PAID")
        undone.rollback()

    sample = 'workflow_state_transition_total{entity="public.orders",to_status="PAID"} 2\n'
    wait_until(lambda: sample in lockstep.get("/metrics").body.decode(), sample)
    assert holds_for(1.5, lambda: lockstep.metric("workflow_state_transition_total") == 2)


def test_payloads_stay_out_of_the_log(deploy, hooks, lockstep, order, outbox):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    hooks.on_request(anything, answer(400, {"rejected": "card-4111"}))
    lockstep.start()

    outbox.publish("hooks", "changed", "a", {"card": "card-4111"})
    outbox.start_process(deploy(), order, {"card": "card-4111"})

    outbox.wait_for_all(dead=1, delivered=1)
    lockstep.stop()
    assert "card-4111" not in lockstep.log()
