"""Events of one key leave in order, and hold back no others."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from e2e.support.outbox import by_both_routes
from e2e.support.receiver import carrying
from harness.proxy import answer, anything, delay, hold
from harness.waiting import wait_until


@pytest.fixture
def publish(outbox):
    return lambda key="a", **options: outbox.publish("hooks", "changed", key, **options)


def among(receiver, events):
    return [event for event in receiver.events() if event in events]


@by_both_routes
def test_two_hosts_keep_each_keys_order_with_one_event_in_flight(
    app, hooks, lockstep, outbox, receiver
):
    hooks.on_request(anything, delay(0.01), times=None)
    lockstep.start()
    app.second_host().start()

    def enqueue(key):
        events = []
        for _ in range(5):
            with outbox.transaction() as transaction:
                events += [transaction.publish("hooks", "changed", key) for _ in range(4)]
        return events

    with ThreadPoolExecutor() as pool:
        lanes = list(pool.map(enqueue, "abcd"))

    outbox.wait_for_all(delivered=80)
    for lane in lanes:
        assert among(receiver, lane) == lane
        exchanges = [exchange for event in lane for exchange in hooks.seen(carrying(event))]
        assert all(first.ended <= second.started for first, second in pairwise(exchanges))


def test_a_slow_event_holds_back_only_its_key(catch_up, hooks, lockstep, outbox, publish, receiver):
    slow, follower = publish(), publish()

    with hooks.on_request(carrying(slow), hold):
        lockstep.start()
        catch_up()
        assert hooks.seen(carrying(follower)) == []

    outbox.wait_for(follower, "delivered")
    assert among(receiver, [slow, follower]) == [slow, follower]


def test_an_event_that_is_always_put_off_starves_no_other_key(catch_up, hooks, lockstep, publish):
    put_off = hooks.on_request(carrying(publish()), answer(503), times=None)
    lockstep.start()
    wait_until(lambda: len(put_off.hits) >= 2, "a second try")

    catch_up()


def test_a_failing_event_is_not_overtaken(hooks, lockstep, outbox, publish, receiver):
    events = [publish() for _ in range(3)]
    hooks.on_request(carrying(events[1]), answer(500), times=3)

    lockstep.start()

    outbox.wait_for_all(delivered=3)
    assert receiver.events() == events


def test_a_dead_event_blocks_its_key_at_its_destination_only(
    catch_up, hooks, lockstep, outbox, publish, receiver
):
    lockstep.configure({"destination direct": {"type": "http", "url": receiver.url}})
    hooks.on_request(carrying(dead := publish()), answer(400))
    before = publish()
    lockstep.start()
    outbox.wait_for(dead, "dead")
    after = publish()

    outbox.wait_for(outbox.publish("direct", "changed", "a"), "delivered")
    catch_up()

    assert [outbox.status(event) for event in (before, after)] == ["pending", "pending"]


def test_an_open_transaction_does_not_hold_back_its_key(lockstep, outbox, publish, receiver):
    lockstep.start()

    with outbox.transaction() as slow:
        late = slow.publish("hooks", "changed", "a")
        outbox.wait_for(quick := publish(), "delivered")

    outbox.wait_for(late, "delivered")
    assert receiver.events() == [quick, late]


def test_a_late_commit_waits_for_the_event_in_flight_and_precedes_what_follows_it(
    catch_up, hooks, lockstep, outbox, publish, receiver
):
    with outbox.transaction() as slow:
        late = slow.publish("hooks", "changed", "a")
        in_flight, queued = publish(), publish()
        with hooks.on_request(carrying(in_flight), hold):
            lockstep.start()
            wait_until(lambda: hooks.seen(carrying(in_flight)), "the first request")
            slow.commit()
            last = publish()
            catch_up()
            assert hooks.seen(carrying(late)) == []

    outbox.wait_for(last, "delivered")
    first, *middle, final = among(receiver, [late, in_flight, queued, last])
    assert (first, sorted(middle), final) == (in_flight, sorted([late, queued]), last)


def test_a_late_commit_is_found_behind_a_busy_outbox(lockstep, outbox, publish):
    lockstep.start()
    with outbox.transaction() as slow:
        slow.publish("hooks", "changed", "late")
        for _ in range(3):
            outbox.wait_for([publish(f"key-{n}") for n in range(10)][-1], "delivered")

    outbox.wait_for_all(delivered=31)


def test_a_savepoint_takes_its_events_back(lockstep, outbox, receiver):
    lockstep.start()
    with outbox.transaction() as transaction:
        first = transaction.publish("hooks", "changed", "a")
        with transaction.connection.transaction(force_rollback=True):
            transaction.publish("hooks", "changed", "a")
        last = transaction.publish("hooks", "changed", "a")

    outbox.wait_for(last, "delivered")
    assert receiver.events() == [first, last]


def test_an_event_leaves_at_its_time_and_ahead_of_later_ones(lockstep, outbox, publish, receiver):
    lockstep.start()

    events = [publish(not_before=datetime.now(UTC) + timedelta(seconds=1.5)), publish()]

    outbox.wait_for_all(delivered=2)
    assert receiver.events() == events
    event = outbox.event(events[0])
    assert event["finished_at"] >= event["not_before"]


def test_an_event_for_tomorrow_holds_back_only_its_key(catch_up, lockstep, outbox, publish):
    events = [publish(not_before=datetime.now(UTC) + timedelta(days=1)), publish()]
    lockstep.start()

    catch_up()

    assert [outbox.status(event) for event in events] == ["pending", "pending"]


def test_a_time_in_the_past_does_not_jump_the_queue(lockstep, outbox, publish, receiver):
    events = [publish(), publish(not_before=datetime.now(UTC) - timedelta(days=1))]

    lockstep.start()

    outbox.wait_for_all(delivered=2)
    assert receiver.events() == events


def test_a_long_blocked_lane_does_not_hide_the_others(catch_up, db, hooks, lockstep, publish):
    hooks.on_request(carrying(publish()), answer(400))
    db.execute("select lockstep.publish('hooks', 'changed', 'a') from generate_series(1, 3000)")

    lockstep.start()

    catch_up()


def test_a_dedupe_key_outlives_its_events_delivery(catch_up, lockstep, outbox, publish, receiver):
    lockstep.start()
    outbox.wait_for(event := publish(dedupe_key="once"), "delivered")

    assert publish(dedupe_key="once") == event

    catch_up()
    assert receiver.events().count(event) == 1
