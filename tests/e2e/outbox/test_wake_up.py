"""A sleeping outbox is woken by NOTIFY, and no other commit pays for one."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.waiting import wait_until

# Longer than any test waits, so that what is delivered was not found by the poll.
NEVER_POLL = {"outbox": {"interval": "10m"}}


@pytest.fixture
def publish(outbox):
    return lambda **options: outbox.publish("hooks", "changed", "a", **options)


@pytest.fixture
def notifies(db, publish):
    """Enqueues an event, and says whether its commit sent a notification."""

    def notifies():
        with db.connect() as listener:
            listener.execute("listen lockstep_outbox")
            publish()
            db.execute("notify lockstep_outbox, 'end'")
            (first, *_) = listener.notifies(stop_after=1)
            return first.payload != "end"

    return notifies


def test_only_a_sleeper_is_notified(lockstep, notifies):
    assert not notifies()

    lockstep.start()
    wait_until(notifies, "a notification")

    lockstep.stop()
    wait_until(lambda: not notifies(), "the sleeper's session to end")


def test_nobody_notifies_while_commits_overlap(catch_up, lockstep, notifies, outbox):
    with outbox.transaction() as overlapping:
        overlapping.publish("hooks", "changed", "b")
        lockstep.start()
        catch_up()

        assert not any(notifies() for _ in range(10))


def test_with_notify_off_the_poll_finds_the_events(lockstep, notifies, outbox):
    lockstep.configure({"outbox": {"notify": "no"}})
    lockstep.start()

    for count in (1, 2, 3):
        assert not notifies()
        outbox.wait_for_all(delivered=count)


@pytest.mark.parametrize("route", ["pooled"])
def test_behind_a_pooler_no_lock_is_left_to_make_commits_notify(lockstep, notifies, outbox):
    lockstep.start()

    for count in (1, 2, 3):
        assert not notifies()
        outbox.wait_for_all(delivered=count)


@pytest.mark.parametrize("hosts", [1, 2])
def test_no_event_waits_for_the_poll(app, lockstep, outbox, publish, hosts):
    lockstep.configure(NEVER_POLL)
    for host in [lockstep, app.second_host()][:hosts]:
        host.start()

    for _ in range(20):
        outbox.wait_for(publish(), "delivered")


def test_a_commit_that_began_while_the_outbox_was_awake_is_not_slept_through(
    catch_up, lockstep, outbox
):
    lockstep.configure(NEVER_POLL)
    with outbox.transaction() as slow:
        event = slow.publish("hooks", "changed", "a")
        lockstep.start()
        catch_up()

    outbox.wait_for(event, "delivered")


def test_a_sleeper_wakes_when_an_event_is_due(lockstep, outbox, publish):
    lockstep.configure(NEVER_POLL)
    lockstep.start()

    outbox.wait_for(publish(not_before=datetime.now(UTC) + timedelta(seconds=2)), "delivered")


def test_a_sleeper_that_lost_its_connection_listens_again(admin, db, lockstep, outbox, publish):
    lockstep.configure(NEVER_POLL)
    lockstep.start()
    outbox.wait_for(publish(), "delivered")

    ended = admin.column(
        "select pg_terminate_backend(pid, 30000) from pg_stat_activity"
        " where datname = %s and application_name = 'lockstep-outbox'",
        db.name,
    )

    assert ended == [True]
    for _ in range(3):
        outbox.wait_for(publish(), "delivered")


@pytest.mark.slow
@pytest.mark.private_cluster
def test_a_transaction_that_enqueues_can_be_prepared(catch_up, cluster, db, lockstep, outbox):
    cluster.settings["max_prepared_transactions"] = 2
    cluster.restart()
    lockstep.start()
    catch_up()

    with outbox.transaction() as transaction:
        event = transaction.publish("hooks", "changed", "a")
        transaction.connection.execute("prepare transaction 'order'")
    catch_up()
    assert outbox.statuses() == {"delivered": 4}
    db.execute("commit prepared 'order'")

    outbox.wait_for(event, "delivered")
