"""A record is stored before it is acknowledged, and handled once, in the order of its key."""

import base64

import pytest

from e2e.support.brokers import by_key, event, numbered, on_amqp, on_kafka, wait_for_health
from e2e.support.outbox import on_both_dialects
from harness.broker import Message
from harness.models import Receive
from harness.waiting import holds_for, wait_for_value, wait_until

SHORT_PATIENCE = {"kafka.max.poll.interval.ms": 3000}
NAMES = "select event_id, event_type, business_id, correlation_key from lockstep.inbox_events"


def test_what_came_before_the_start_is_handled_too_in_each_keys_order(db, inbox, lockstep, orders):
    orders.send(numbered(100))
    lockstep.start()
    orders.send(numbered(100, first=100))

    inbox.wait_for_all(200)
    lanes = by_key(db.rows("select business_id, note::int from effects order by id"))
    assert lanes == by_key((f"key-{n % 7}", n) for n in range(200))
    wait_for_health(lockstep, "source orders", "up")
    assert lockstep.stop() == 0
    assert orders.unacknowledged() == 0


def test_names_come_from_headers_the_body_and_the_key(add_source, db, inbox, lockstep, orders):
    add_source(
        orders, event_id="X-Id", event_type="/type", business_id="@key", correlation_key="x-for"
    )
    lockstep.start()

    orders.send([Message.of({"type": "paid"}, "ключ", {"x-id": "é1", "X-For": "k"})])

    inbox.wait_for_all(1)
    assert db.rows(NAMES) == [("é1", "paid", "ключ", "k")]


@on_kafka
def test_by_default_the_id_is_the_position_and_the_key_correlates(
    add_source, db, inbox, lockstep, orders
):
    add_source(orders, event_id=None, business_id=None)
    place = {"partition": 2, "timestamp": 1_700_000_000_123}
    lockstep.start()

    orders.send([Message.of({}, "k", properties=place), Message.of({}, properties=place)])

    inbox.wait_for_all(2)
    assert db.rows(f"{NAMES} order by position") == [
        (f"{orders.name}/2/0@1700000000123", None, None, "k"),
        (f"{orders.name}/2/1@1700000000123", None, None, None),
    ]


def test_repeats_among_records_that_come_together_are_counted(db, inbox, lockstep, orders):
    orders.send([event(name) for name in "aabcbaad"])
    lockstep.start()

    inbox.wait_for_all(4)
    assert inbox.handled() == list("abcd")
    repeats = db.rows("select event_id, duplicates from lockstep.inbox_events order by position")
    assert repeats == [("a", 3), ("b", 1), ("c", 0), ("d", 0)]
    wait_for_value(lambda: lockstep.metric("workflow_inbox_duplicate_total", source="orders"), 4)


@on_amqp
def test_a_message_id_that_comes_twice_takes_effect_once(add_source, inbox, lockstep, orders):
    add_source(orders, event_id=None)
    lockstep.start()

    orders.send([Message.of({"n": n}, properties={"message_id": "m1"}) for n in (1, 2)])
    orders.send([Message.of({"n": "it has no id"})])

    inbox.wait_for_all(1, dead=1)
    assert inbox.event("m1")["duplicates"] == 1
    assert inbox.handled() == ["m1"]
    assert lockstep.stop() == 0
    assert orders.unacknowledged() == 0


@on_amqp
def test_a_header_may_be_a_number(add_source, db, inbox, lockstep, orders):
    add_source(orders, event_id="id", business_id="order")
    lockstep.start()

    orders.send([Message.of({}, headers={"id": 2**40, "order": -7, "trail": [{"a": None}]})])

    inbox.wait_for_all(1)
    assert db.rows(NAMES) == [(str(2**40), None, "-7", None)]


def test_what_cannot_be_used_is_kept_and_passed_on_and_blocks_nothing(
    add_source, db, dead_letters, inbox, lockstep, orders
):
    add_source(orders, dead_letter="dlq", event_type="@key")
    unreadable = [
        None,  # A tombstone.
        b"",
        b'{"id": "cut", "order": "a"',
        b'{"order": "a"}',
        b'{"id": "nul", "order": "a", "text": "\\u0000"}',
        b'{"id": "latin-1", "order": "a", "text": "\xe9"}',
        b"\x00\x00\x00\x00\x07avro",
    ]
    dying = event("dying", "b", broken=True)
    lockstep.start()

    orders.send([*(Message(body, "a") for body in unreadable), dying, event("good")])

    inbox.wait_for_all(1, dead=8)
    assert inbox.handled() == ["good"]
    dead = db.rows("select event_id, body from lockstep.inbox_events where status = 'dead'")
    assert sorted(body for _, body in dead) == sorted([*(b or b"" for b in unreadable), dying.body])
    letters = dead_letters.wait_for(8)
    assert {each.headers["Lockstep-Event-Type"] for each in letters} == {"dead-letter"}
    assert all(each.json["source"] == "orders" and each.json["reason"] for each in letters)
    assert sorted((each.json["eventId"], body_of(each.json)) for each in letters) == sorted(dead)
    assert lockstep.stop() == 0
    assert orders.unacknowledged() == 0


def body_of(letter):
    return letter["body"].encode() if "body" in letter else base64.b64decode(letter["bodyBase64"])


@on_kafka
def test_a_key_that_is_no_text_stops_nothing(add_source, inbox, lockstep, orders):
    add_source(orders, business_id=None)
    keys = [b"\xff\xfe", b"a\x00b", b"k" * 5000, b"", b"fine"]
    lockstep.start()

    orders.send(
        Message.of({"id": f"e{n}"}, key, properties={"partition": 0}) for n, key in enumerate(keys)
    )

    wait_until(lambda: "e4" in inbox.handled(), "the last record")
    assert sum(inbox.statuses().values()) == len(keys)


def test_a_dead_letter_leaves_out_a_body_that_is_too_large(
    add_source, dead_letters, lockstep, orders
):
    add_source(orders, dead_letter="dlq")
    lockstep.start()

    orders.send([Message(b"x" * 300_000)])

    (letter,) = dead_letters.wait_for(1)
    assert letter.json.keys() == {"source", "eventId", "reason"}


def test_a_record_over_max_body_is_dead_and_blocks_nothing(inbox, lockstep, orders):
    inbox.configure(max_body=65536)
    lockstep.start()

    orders.send([event("large", text="x" * 500_000), event("good")])

    inbox.wait_for_all(1, dead=1)
    assert inbox.handled() == ["good"]


def test_the_acknowledgement_waits_for_the_commit(
    add_source, db, gate, inbox, kind, lockstep, orders
):
    if kind == "kafka":
        add_source(orders, **{"kafka.auto.commit.interval.ms": 20})
    inbox.hold_commits()
    lockstep.start()
    orders.send(numbered(20))
    wait_until(gate.waiting, "a commit")

    assert holds_for(0.5, lambda: inbox.statuses() == {})
    lockstep.kill()
    for backend in gate.waiting():
        db.execute("select pg_terminate_backend(%s, 30000)", backend)

    assert orders.unacknowledged() == 20
    gate.open()
    lockstep.start()
    inbox.wait_for_all(20)


@pytest.mark.private_cluster
def test_a_source_waits_while_the_database_is_away(cluster, db, inbox, kind, lockstep, orders):
    lockstep.start()
    orders.send(numbered(1))
    inbox.wait_for_all(1)

    cluster.stop()
    orders.send(numbered(600, keys=100, first=1))  # More than a consumer of RabbitMQ may hold.
    assert holds_for(1, orders.count if kind == "amqp" else lambda: orders.unacknowledged() >= 600)
    cluster.start()

    inbox.wait_for_all(601)
    lanes = by_key(db.rows("select business_id, note::int from effects order by id"))
    assert lanes == by_key((f"key-{n % 100}", n) for n in range(601))


def test_a_source_waits_while_its_handler_is_behind(
    add_source, db, gate, inbox, kind, lockstep, orders
):
    """Even for longer than Kafka lets a member of a group go without reading."""
    add_source(orders, max_pending=20, **SHORT_PATIENCE if kind == "kafka" else {})
    orders.send(numbered(100, gated=True))

    lockstep.start()

    inbox.wait_for_all(pending=20)
    assert holds_for(4.5 if kind == "kafka" else 1.5, lambda: inbox.statuses() == {"pending": 20})
    gate.open()
    inbox.wait_for_all(100)
    lanes = by_key(db.rows("select business_id, note::int from effects order by id"))
    assert lanes == by_key((f"key-{n % 7}", n) for n in range(100))


@on_kafka
def test_an_idle_source_stays_in_its_group(add_source, lockstep, orders):
    add_source(orders, **SHORT_PATIENCE)
    lockstep.start()
    wait_until(orders.members, "the source to join")

    assert holds_for(5, lambda: "max.poll.interval" not in lockstep.log())


def test_a_source_waits_for_a_topic_or_a_queue_that_is_missing(
    add_source, inbox, lockstep, mailbox
):
    orders = add_source(mailbox("orders", create=False))
    lockstep.start()
    wait_for_health(lockstep, "source orders", "away", "refused", about=orders.name)

    orders.create()
    orders.send([event("e1")])

    inbox.wait_for_all(1)
    wait_for_health(lockstep, "source orders", "up")


@on_kafka
def test_a_source_reads_several_topics_in_a_group_of_its_own_name(
    add_source, inbox, lockstep, mailbox, unique
):
    first, second = mailbox("first.test"), mailbox("second")
    topics = "{organization}.first.{environment}, {organization}.second"
    add_source(first, name=unique, topic=topics, group=None, **{"kafka.client.id": "ours"})
    lockstep.configure({"lockstep": {"organization": unique, "environment": "test"}})
    lockstep.ctl("migrate")
    lockstep.start()

    first.send([event("e1")])
    second.send([event("e2")])

    inbox.wait_for_all(2)
    first.group = second.group = f"lockstep-{unique}.test"
    assert first.members().keys() == {"ours"}
    wait_for_value(lambda: first.unacknowledged() + second.unacknowledged(), 0)


@on_kafka
@on_both_dialects
def test_a_record_becomes_a_message_for_the_instance_of_its_key(
    add_source, deploy, engine, launch, lockstep, order, orders, paid
):
    add_source(orders, None, message=paid, event_id=None, business_id=None)
    instance = launch(deploy(Receive(paid)))
    lockstep.start()

    orders.send([Message.of({"amount": 42}, order)])

    wait_until(lambda: engine.finished(instance), "the instance to finish")
    assert engine.variables(instance)["amount"] == 42
