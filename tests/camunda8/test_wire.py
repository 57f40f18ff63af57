"""What the client learns from a worker's traffic, because search does not show it."""

from camunda8 import Client
from camunda8.steps import answer, launch, take, update
from harness.proxy import Proxy


def test_locks_and_failures_are_read_from_the_proxy(stand_in, client):
    def state():
        return [(job.retries, job.locked) for job in client.jobs("work")]

    with Proxy(stand_in.url) as client.proxy:
        worker = Client(client.proxy.url)
        launch(client)
        assert state() == [(3, False)]
        job = take(worker)
        update(worker, job, timeout=600_000)
        assert state() == [(3, True)]
        answer(worker, job, "failure", retries=3)
        assert state() == [(3, False)]
        answer(worker, take(worker), "failure", retries=2, errorMessage="broken")
        answer(worker, take(worker))

        assert state() == []
        assert client.failures("work") == [2]
        meanings = " ".join(map(client.wire.meaning, client.proxy.seen()))
        assert meanings == "fetch renew release fetch fail fetch complete"
