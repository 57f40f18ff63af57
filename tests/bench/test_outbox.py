"""Each of the outbox's trials runs, and its events arrive once. Nothing here is about speed."""

import subprocess

import pytest

from bench import SOURCE
from bench.outbox import rows
from bench.outbox.relay import run_relay
from bench.outbox.trials import Sizes, Trials
from bench.test_bench import PREFIX
from bench.work import MismatchError
from harness import web

TINY = Sizes(1, idle_starts=2, starts=20, hot_key_events=20, waiting_rows=50, finished_rows=50)


@pytest.mark.parametrize(
    ("dialect", "trial"),
    [
        ("camunda7", rows.INSERT_32),
        ("camunda7", rows.LIVE_1),
        ("camunda7", rows.WAITING),
        ("camunda7", rows.FINISHED),
        ("camunda8", rows.LONG_TRANSACTION),
        ("camunda8", rows.HOT_KEY),
    ],
    ids=lambda value: getattr(value, "title", value),
)
def test_a_trial_gives_a_figure(template, dialect, trial):
    (figure,) = Trials(template, PREFIX, TINY).measure(dialect, trial)
    assert figure > 0


def test_the_command_holds_the_latency_against_its_limit():
    command = [SOURCE / "run", "--rows", "latency-p95", "--rounds", "1", "--prefix", PREFIX]
    output = subprocess.check_output(command, text=True)
    (row,) = (line.split() for line in output.splitlines() if line.startswith("  latency"))
    _, ours, *_, limit, _, ratio, target, _ = row
    quotient = 5 / float(ours.replace(",", ""))
    assert (limit, target) == ("5", "1x")
    assert float(ratio.removesuffix("x")) == pytest.approx(quotient, rel=0.02, abs=0.01)


def test_an_event_that_the_outbox_does_not_show_is_caught(template):
    with (
        pytest.raises(MismatchError, match="the outbox shows"),
        template.copy() as database,
        run_relay(PREFIX, "camunda7", database) as engine,
    ):
        web.request("POST", f"{engine.url}/bench/events", b'{"orderId": "order-1"}')
