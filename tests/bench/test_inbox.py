"""Each of the inbox's trials runs, and its checks can fail. Nothing here is about speed."""

import subprocess

import pytest

from bench import SOURCE
from bench.inbox import events, rows, waiters
from bench.inbox.server import run_inbox
from bench.inbox.trials import Sizes, Trials
from bench.test_bench import PREFIX
from bench.work import MismatchError

TINY = Sizes(seconds=0.2, answers=2, waiters=20)


@pytest.mark.parametrize(
    ("dialect", "trial"),
    [
        ("camunda7", rows.HANDLED_32),
        ("camunda7", rows.CROWDED_ANSWER),
        ("camunda8", rows.ANSWER),
        ("camunda8", rows.MEMORY),
    ],
    ids=lambda value: getattr(value, "title", value),
)
def test_a_trial_gives_figures(template, dialect, trial):
    assert min(Trials(template, PREFIX, TINY).measure(dialect, trial)) > 0


def test_the_command_holds_events_against_plain_inserts():
    command = [SOURCE / "run", "--rows", "events-8", "--rounds", "1", "--prefix", PREFIX]
    output = subprocess.check_output(command, text=True)
    (row,) = (line.split() for line in output.splitlines() if line.startswith("  events-8"))
    _, ours, _, *against, theirs, _, ratio, target, _ = row
    quotient = float(ours.replace(",", "")) / float(theirs.replace(",", ""))
    assert (" ".join(against), target) == ("plain insert, 8 clients", "1x")
    assert float(ratio.removesuffix("x")) == pytest.approx(quotient, rel=0.02, abs=0.01)


def test_an_acknowledgement_without_its_row_is_caught(template):
    with template.copy() as database, run_inbox(PREFIX, "camunda7", database) as inbox:
        load = events.send(inbox, 1, 0.01)
        one_more = events.Load(load.acknowledged + 1, load.order_sum, load.seconds)
        with pytest.raises(MismatchError, match="the inbox shows"):
            events.check_stored(database, one_more)


def test_the_task_of_another_instance_is_caught(template):
    with (
        template.copy() as database,
        run_inbox(PREFIX, "camunda7", database) as inbox,
        pytest.raises(MismatchError, match="the waiter for order-1"),
        waiters.crowd(inbox, 0) as callers,
    ):
        callers.answer(callers.add(1))
        database.execute("update lockstep.links set instance_id = 'another'")
