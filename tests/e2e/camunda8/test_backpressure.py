"""A busy cluster slows the whole client down, and costs nothing."""

import itertools

import pytest

from camunda8.wire import problem
from harness.waiting import wait_until

SHAPES = {
    "429": problem(429, "Too Many Requests", None),
    "503": problem(503, "RESOURCE_EXHAUSTED", "the partition is busy"),
    "500": problem(500, "Internal Server Error", "RESOURCE_EXHAUSTED: the partition is busy"),
}


def gaps(exchanges):
    return [b.started - a.started for a, b in itertools.pairwise(exchanges)]


@pytest.mark.parametrize("shape", SHAPES)
def test_all_job_types_back_off_together_and_nothing_is_spent(app, gate, lockstep, proxy, shape):
    lockstep.configure({f"job {app.name(f'idle{n}')}": {"sql": "take_effect"} for n in range(5)})
    work = app.serve(retries=1)
    work.start_many(3)
    gate.wait_for(3)

    def command(exchange):
        return proxy.wire.meaning(exchange) != "other"

    with proxy.on_request(command, SHAPES[shape], times=None) as busy:
        assert shape in app.wait_for_engine("away")
        gate.open()
        work.start_many(3)
        # Six polls and three completions may have been on their way; the rest are trials.
        wait_until(lambda: max(gaps(busy.hits), default=0) >= 0.8, "the pauses to grow")
        assert len(busy.hits) <= 9 + 6

    work.assert_done_once(6)
    assert app.attempts() == 6
    assert app.engine_status()["state"] == "up"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_refused_completion_is_sent_again_under_the_same_lock(app, proxy, shape):
    proxy.on_request(proxy.complete, SHAPES[shape], times=4)
    work = app.serve(lock="10m", retries=1)
    work.start()

    work.assert_done_once(1)

    completions = proxy.seen(proxy.complete)
    assert [each.status for each in completions] == [int(shape)] * 4 + [204]
    assert min(gaps(completions)) >= 0.045
    assert len(proxy.delivered()) == 1
