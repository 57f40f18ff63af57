"""Two hosts, with kills, and with requests and replies that are lost or late."""

import pytest

from e2e.support.outbox import by_both_routes, on_both_dialects
from e2e.support.traffic import every
from harness.models import Fork, Loop, Receive, Task, UserTask
from harness.proxy import delay, drop
from harness.waiting import wait_until

BATCH = 4
TIMEOUT = 2  # Seconds. A late request outlasts this, but a late start not also the settle time.
SETTLE = 5

NOTE = """
    create function note(job lockstep.job, n int) returns void language sql
    as 'select leave_effect(job, n::text)'
"""


@pytest.mark.slow
@pytest.mark.private_cluster
@on_both_dialects
@by_both_routes
def test_every_committed_start_makes_one_instance_and_every_message_arrives_once(
    accounts, app, cluster, db, engine, lockstep, order, outbox, proxy, sent
):
    step, nudge, remark = (app.name(word) for word in ("step", "nudge", "remark"))
    lockstep.configure({"engine": {"timeout": f"{TIMEOUT}s", "settle": f"{SETTLE}s"}})
    work = app.add(NOTE, lock="3s")
    # Neither `open` nor the loop ever ends, so a second copy of any message would be taken.
    work.deploy(
        [
            Fork([UserTask("open", {nudge: [UserTask("nudged")]})]),
            Loop("again", [Receive(step), Task(work.type)]),
        ],
        on_message={remark: [UserTask("remarked")]},
    )
    other = app.second_host()
    late = delay(TIMEOUT + 0.5)
    faults = [
        proxy.on_request(every(5, proxy.start), drop, times=None),
        proxy.on_reply(every(4, proxy.start), drop, times=None),
        proxy.on_request(every(7, proxy.start), late, times=None),
        proxy.on_request(every(11, proxy.message), drop, times=None),
        proxy.on_reply(every(7, proxy.message), drop, times=None),
        proxy.on_request(every(29, proxy.message), late, times=None),
        proxy.on_reply(every(31, proxy.message), late, times=None),
    ]

    def crash_host():
        other.kill()
        other.start()

    def crash_database():
        cluster.kill()
        cluster.start()
        wait_until(accounts[1].answers, "the application's connection")

    disasters = [
        lambda: lockstep.kill_child("outbox"),
        crash_host,
        lambda: lockstep.ctl("reload"),
        crash_database,
        lambda: other.kill_child("outbox"),
    ]

    def submit(transaction, key):
        transaction.start_process(work.type, key, {"key": key, "again": True})
        for n in range(2):
            for message in (step, nudge, remark):
                transaction.send_message(message, key, {"n": n} if message == step else {})

    lockstep.start()
    other.start()
    orders = []
    for disaster in disasters:
        requests = len(proxy.seen(proxy.start))
        with outbox.transaction() as undone:
            submit(undone, f"{order}-undone")
            undone.rollback()
        with outbox.transaction() as transaction:
            for _ in range(BATCH):
                orders.append(f"{order}-{len(orders):02}")
                submit(transaction, orders[-1])
        proxy.wait_for(proxy.start, requests + 1)
        disaster()

    # The database's restart brings a pass, which may find that an accepted message was delivered.
    def gone_out():
        statuses = outbox.statuses()
        return set(statuses) <= {sent, "delivered"} and sum(statuses.values()) == 7 * len(orders)

    wait_until(gone_out, "every event to go out", timeout=150)
    wait_until(lambda: app.effects() >= 2 * len(orders), "the jobs")
    wait_until(lambda: all(hit.ended for rule in faults for hit in rule.hits), "late requests")
    wait_until(lambda: not work.jobs(), "the last job")

    assert all(rule.hits for rule in faults)
    links = db.rows("select business_id, instance_id from lockstep.instances order by 1")
    assert [key for key, _ in links] == orders
    assert {each.id for each in engine.instances(work.type)} == {each for _, each in links}
    for _, instance in links:
        assert engine.user_tasks(instance) == ["nudged", "nudged", "open", "remarked", "remarked"]
    steps = db.rows("select business_id, note from effects order by business_id, id")
    assert steps == [(key, n) for key in orders for n in "01"]
