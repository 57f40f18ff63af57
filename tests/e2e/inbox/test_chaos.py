"""Two hosts under load, with kills of the inbox, the executor and PostgreSQL."""

import http.client
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.support.outbox import by_both_routes
from harness.waiting import wait_until

KEYS = "abcd"
BETWEEN_DISASTERS = 5  # Acknowledgements, for each sender.


def insist(hosts, request):
    """Like a real sender: repeat it, at one host after another, until it gets a 2xx."""

    def acknowledged():
        try:
            status = request(next(hosts)).status
        except ConnectionError, http.client.HTTPException:
            return False
        assert status in (200, 202, 503)
        return status != 503

    wait_until(acknowledged, "an acknowledgement", 60)


@pytest.mark.slow
@pytest.mark.private_cluster
@by_both_routes
def test_whatever_got_a_2xx_takes_effect_once_and_in_order(
    cluster, db, inbox, lockstep, other_host
):
    inbox.add_source()
    inbox.add_command(business_id="/order")
    lockstep.start()
    other = other_host()
    over = threading.Event()
    acknowledged = {key: [] for key in (*KEYS, "commands")}

    def send(key):
        hosts = itertools.cycle([inbox, other])
        while not over.is_set():
            name = f"{key}{len(acknowledged[key])}"
            body = {"id": name, "order": key}
            if key == "commands":
                insist(hosts, lambda host, body=body: host.command(body, key=body["id"]))
            else:
                insist(hosts, lambda host, body=body: host.post(body))
            acknowledged[key].append(name)

    def crash_database():
        cluster.kill()
        cluster.start()

    def crash_host():
        other.lockstep.kill()
        other.lockstep.start()

    disasters = [
        lambda: lockstep.kill_child("inbox"),
        lambda: lockstep.kill_child("executor"),
        crash_database,
        crash_host,
        lambda: other.lockstep.kill_child("inbox"),
        lambda: other.lockstep.kill_child("executor"),
        lambda: lockstep.ctl("reload"),
        crash_database,
    ]

    def wait_for_progress():
        goal = {key: len(names) + BETWEEN_DISASTERS for key, names in acknowledged.items()}

        def reached():
            for sender in senders:
                assert not sender.done(), sender.result()
            return all(len(acknowledged[key]) >= count for key, count in goal.items())

        wait_until(reached, "every sender to get on", 60)

    with ThreadPoolExecutor(len(acknowledged)) as pool:
        senders = [pool.submit(send, key) for key in acknowledged]
        try:
            for disaster in disasters:
                wait_for_progress()
                disaster()
            wait_for_progress()
        finally:
            over.set()
    for sender in senders:
        sender.result()

    inbox.wait_for_all(sum(len(acknowledged[key]) for key in KEYS), timeout=90)
    effects = db.rows("select business_id, array_agg(job_id order by id) from effects group by 1")
    assert dict(effects) == acknowledged
