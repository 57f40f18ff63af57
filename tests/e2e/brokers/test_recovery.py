"""Hosts and brokers die with records under way."""

import pytest
from psycopg.types.json import Jsonb

from e2e.support.brokers import by_key, numbered, on_amqp, on_kafka, wait_for_health
from e2e.support.inbox import handler
from harness.broker import Message
from harness.relay import Relay
from harness.waiting import wait_for_value, wait_until

pytestmark = pytest.mark.slow

DUPLICATES = "select sum(duplicates) from lockstep.inbox_events"


@on_kafka
def test_a_death_before_the_offset_and_a_new_group_start_no_second_instance(
    add_source, app, db, deploy, engine, inbox, lockstep, orders
):
    def send(numbers, partitions):
        orders.send(
            Message.of({"n": n}, properties={"partition": partitions[n % len(partitions)]})
            for n in numbers
        )

    process = deploy()
    start = handler(
        f"perform lockstep.start_process('{process}', 'order-' || n);", arguments="n int"
    )
    add_source(orders, start, event_id=None, **{"kafka.client.id": "survivor"})
    victim = app.second_host()
    with Relay(db.port) as relay:
        victim.configure(
            {
                "database": {"conninfo": f"{db.conninfo} port={relay.port}"},
                "source orders": {"kafka.client.id": "victim"},
            }
        )
        lockstep.start()
        victim.start()
        wait_for_value(lambda: sorted(map(len, orders.members().values())), [1, 2])
        send(range(500), [0, 1, 2])
        wait_for_value(lambda: engine.count_finished(process), 500, 90)

        # The victim commits, and never learns that it did.
        relay.deaf_after = b'"event_id"'
        send(range(500, 1000), sorted(orders.members()["victim"]))
        wait_until(lambda: sum(inbox.statuses().values()) > 500, "the victim's commit")
        victim.kill()

    inbox.wait_for_all(1000)
    wait_for_value(orders.unacknowledged, 0)
    repeats = db.value(DUPLICATES)
    assert repeats > 0

    orders.group += ".renamed"
    lockstep.configure({"source orders": {"group": orders.group}})
    lockstep.ctl("reload")

    wait_for_value(lambda: db.value(DUPLICATES), repeats + 1000)
    wait_for_value(lambda: engine.count_finished(process), 1000, 90)
    assert inbox.statuses() == {"processed": 1000}
    assert (app.effects(), len(engine.instances(process))) == (1000, 1000)


@on_amqp
@pytest.mark.private_broker
def test_a_source_and_a_destination_outlive_the_broker_and_the_queue(
    broker, db, events, gate, inbox, lockstep, orders, outbox
):
    inbox.hold_commits()
    lockstep.configure({"outbox": {"retries": 1}})
    lockstep.start()
    outbox.wait_for(outbox.publish("events", "changed", "a", Jsonb(0)), "delivered")
    orders.send(numbered(50))
    wait_until(gate.waiting, "a commit")

    broker.kill()
    for n in range(1, 20):
        outbox.publish("events", "changed", "a", Jsonb(n))
    for section in ("source orders", "destination events"):
        wait_for_health(lockstep, section, "away")
    broker.start()

    # The commit ends after the new subscription has begun, whose delivery tags are the same.
    wait_until(orders.consumers, "a new subscription")
    gate.open()
    inbox.wait_for_all(50)
    wait_until(lambda: db.value(DUPLICATES), "the messages to come again")
    wait_for_health(lockstep, "source orders", "up")
    outbox.wait_for_all(delivered=20)
    assert [each.json for each in events.received()] == list(range(20))

    orders.delete()
    wait_for_health(lockstep, "source orders", "away", "refused")
    orders.create()
    orders.send(numbered(50, first=50))

    inbox.wait_for_all(100)
    wait_for_health(lockstep, "source orders", "up")
    lanes = by_key(db.rows("select business_id, note::int from effects order by id"))
    assert lanes == by_key((f"key-{n % 7}", n) for n in range(100))
    assert lockstep.stop() == 0
    assert orders.unacknowledged() == 0
