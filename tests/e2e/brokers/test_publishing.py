"""An event is `delivered` once the broker has acknowledged it, and a key's events keep order."""

import pytest
from psycopg.types.json import Jsonb

from e2e.support.brokers import by_key, on_amqp, on_kafka, wait_for_health
from harness.broker import Message
from harness.processes import LOOPBACK, free_port
from harness.relay import Relay
from harness.waiting import holds_for, wait_until

PAYLOAD = {"text": 'é "quoted"\n', "big": 9007199254740993, "items": [1, None, True]}


def test_an_event_arrives_with_its_id_type_and_key(events, kind, lockstep, outbox):
    lockstep.start()
    with outbox.transaction() as transaction:
        transaction.publish("events", "never", "a", {})
        transaction.rollback()

    event = outbox.publish("events", "order-changed", "order-1", PAYLOAD)

    outbox.wait_for(event, "delivered")
    (message,) = events.received()
    assert message.json == PAYLOAD
    assert (
        message.headers.items()
        >= {
            "Idempotency-Key": event,
            "Lockstep-Event-Type": "order-changed",
            "Lockstep-Key": "order-1",
        }.items()
    )
    if kind == "kafka":
        assert message.key == "order-1"
    else:
        assert message.key == "order-changed"
        assert (
            message.properties.items()
            >= {
                "message_id": event,
                "type": "order-changed",
                "content_type": "application/json",
                "delivery_mode": 2,
            }.items()
        )
    wait_for_health(lockstep, "destination events", "up")


def test_the_correlation_id_travels_through_the_broker(
    add_source, db, events, inbox, lockstep, outbox
):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    add_source(events)
    lockstep.start()

    with outbox.transaction() as transaction:
        transaction.connection.execute(
            f"set local lockstep.traceparent = '00-{trace}-{'7' * 16}-01'"
        )
        transaction.publish("events", "changed", "a", {"id": "e1"})

    inbox.wait_for_all(1)
    assert trace in db.value("select correlation_id from lockstep.inbox_records")


def test_each_key_keeps_its_order_across_two_hosts(app, db, events, lockstep, outbox):
    lockstep.start()
    app.second_host().start()

    for first in range(0, 300, 60):
        db.execute(
            "select lockstep.publish('events', 'changed', 'key-' || mod(n, 20), to_jsonb(n))"
            " from generate_series(%s::int, %s::int) n",
            first,
            first + 59,
        )

    outbox.wait_for_all(delivered=300)
    messages = events.received()
    lanes = by_key((each.headers["Lockstep-Key"], each.json) for each in messages)
    assert lanes == by_key((f"key-{n % 20}", n) for n in range(300))


@on_kafka
def test_a_key_lands_in_the_partition_that_java_producers_choose(events, lockstep, outbox):
    keys = [f"ключ {n}/%20" for n in range(12)]
    lockstep.start()

    for key in keys:
        outbox.publish("events", "changed", key, Jsonb("ours"))
    events.send(Message.of("theirs", key) for key in keys)

    places = by_key((each.key, each.properties["partition"]) for each in events.wait_for(24))
    assert sorted(places) == sorted(keys)
    assert all(ours == theirs for ours, theirs in places.values())


def test_events_wait_for_a_broker_that_is_away(add_destination, events, kind, lockstep, outbox):
    nowhere = f"{LOOPBACK}:{free_port()}"
    away = {"brokers": nowhere} if kind == "kafka" else {"url": f"amqp://{nowhere}"}
    add_destination(events, "away", timeout="300ms", **away)
    lockstep.configure({"outbox": {"retries": 1}})
    lockstep.start()
    waiting = [outbox.publish("away", "changed", "a", Jsonb(n)) for n in range(3)]

    wait_for_health(lockstep, "destination away", "away")
    outbox.wait_for(outbox.publish("events", "changed", "a", Jsonb("bystander")), "delivered")
    assert holds_for(1, lambda: outbox.statuses() == {"pending": 3, "delivered": 1})
    assert lockstep.passes("/readyz")

    add_destination(events, "away", timeout=None)
    lockstep.ctl("reload")
    assert outbox.wait_for(waiting[-1], "delivered")["attempts"] == 0
    assert [each.json for each in events.received()] == ["bystander", 0, 1, 2]


@on_amqp
def test_a_lost_confirmation_means_a_repeat_with_the_same_id(
    add_destination, address, events, lockstep, outbox
):
    with Relay(address.ports["plain"]) as relay:
        add_destination(events, url=f"amqp://{LOOPBACK}:{relay.port}", timeout="1s")
        lockstep.start()
        outbox.wait_for(outbox.publish("events", "changed", "a", Jsonb(0)), "delivered")

        relay.deaf = True
        unconfirmed = outbox.publish("events", "changed", "a", Jsonb(1))
        behind = outbox.publish("events", "changed", "a", Jsonb(2))
        events.wait_for(2)
        wait_for_health(lockstep, "destination events", "away")
        assert outbox.statuses() == {"delivered": 1, "pending": 2}
        relay.deaf = False
        relay.cut()

        outbox.wait_for_all(delivered=3)
    ids = [each.headers["Idempotency-Key"] for each in events.received()]
    assert ids[1:] == [unconfirmed, unconfirmed, behind]


def test_the_largest_payload_arrives_whole(add_destination, kind, lockstep, mailbox, outbox):
    payload = ["x" * (2 * 1024 * 1024 - len('[""]'))]
    events = add_destination(mailbox("events", create=False))
    events.create(**{"max.message.bytes": "3000000"} if kind == "kafka" else {})
    lockstep.start()

    outbox.wait_for(outbox.publish("events", "changed", "a", payload), "delivered")

    assert [each.json for each in events.received()] == [payload]


@on_kafka
def test_a_record_too_large_for_its_topic_dies_alone(add_destination, lockstep, mailbox, outbox):
    events = add_destination(mailbox("events", create=False))
    events.create(**{"max.message.bytes": "200000"})
    with outbox.transaction() as transaction:
        large = transaction.publish("events", "changed", "large", ["x" * 300_000])
        for n in range(20):
            transaction.publish("events", "changed", f"key-{n}", Jsonb(n))

    lockstep.start()

    outbox.wait_for_all(delivered=20, dead=1)
    assert "large" in outbox.event(large)["detail"]
    assert sorted(each.json for each in events.received()) == list(range(20))


@on_amqp
def test_an_unroutable_message_spends_its_attempts(add_destination, events, lockstep, outbox):
    add_destination(events, exchange=None)
    lockstep.configure({"outbox": {"retries": 2}})
    with outbox.transaction() as transaction:
        lost = transaction.publish("events", f"{events.name}.absent", "a", Jsonb("lost"))
        transaction.publish("events", events.name, "b", Jsonb("routed"))

    lockstep.start()

    outbox.wait_for_all(delivered=1, dead=1)
    assert outbox.event(lost)["attempts"] == 2
    assert "no queue" in outbox.event(lost)["detail"]
    assert [each.json for each in events.received()] == ["routed"]


@on_amqp
def test_a_message_that_a_full_queue_rejects_comes_again(
    add_destination, lockstep, mailbox, outbox
):
    events = add_destination(mailbox("events", create=False))
    events.create({"x-max-length": 1, "x-overflow": "reject-publish"})
    lockstep.start()
    outbox.publish("events", "changed", "a", Jsonb(1))

    second = outbox.publish("events", "changed", "a", Jsonb(2))

    wait_until(lambda: outbox.event(second)["detail"], "the rejection")
    assert outbox.status(second) == "pending"
    assert [each.json for each in events.wait_for(2)] == [1, 2]


def test_events_wait_for_a_topic_or_an_exchange_that_is_missing(
    add_destination, lockstep, mailbox, outbox
):
    events = add_destination(mailbox("events", create=False), timeout="500ms")
    lockstep.start()
    event = outbox.publish("events", "changed", "a", Jsonb(1))
    wait_until(lambda: outbox.event(event)["detail"], "the reason")

    events.create()

    outbox.wait_for(event, "delivered")
    assert [each.json for each in events.received()] == [1]


def test_a_pattern_takes_the_organization_the_type_and_the_environment(
    add_destination, kind, lockstep, mailbox, outbox, unique
):
    charge, pack = mailbox("jobs.charge.test"), mailbox("jobs.pack.test")
    pattern = "{organization}.jobs.{taskType}.{environment}"
    where = {"topic": pattern} if kind == "kafka" else {"exchange": None, "routing_key": pattern}
    add_destination(charge, **where)
    lockstep.configure({"lockstep": {"organization": unique, "environment": "test"}})
    lockstep.ctl("migrate")
    lockstep.start()

    outbox.publish("events", "charge", "a", Jsonb(1))
    outbox.publish("events", "pack", "a", Jsonb(2))

    outbox.wait_for_all(delivered=2)
    assert [[each.json for each in box.received()] for box in (charge, pack)] == [[1], [2]]


@pytest.mark.parametrize(
    ("kind", "event_type"), [("kafka", "no/such topic"), ("amqp", "é" * 200)], ids=["kafka", "amqp"]
)
def test_a_type_that_makes_no_name_is_dead_at_once(
    add_destination, event_type, kind, lockstep, mailbox, outbox, unique
):
    where = {"topic": f"{unique}.{{taskType}}"} if kind == "kafka" else {}
    events = add_destination(mailbox("fine"), **where)
    lockstep.start()

    bad = outbox.publish("events", event_type, "a", Jsonb("bad"))
    outbox.publish("events", "fine", "b", Jsonb("good"))

    outbox.wait_for_all(delivered=1, dead=1)
    assert outbox.event(bad)["attempts"] <= 1
    assert [each.json for each in events.received()] == ["good"]
