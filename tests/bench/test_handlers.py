"""Each kind of handler runs in the benchmark, with matching effects. Speed is not checked."""

import pytest

from bench.handlers import rows
from bench.handlers.trials import Sizes, Trials
from bench.test_bench import PREFIX
from bench.work import Template
from harness.postgres import Postgres


@pytest.fixture(scope="module")
def trials():
    with Postgres() as postgres:
        yield Trials(Template(postgres, PREFIX), PREFIX, Sizes(seconds=0.2))


@pytest.mark.parametrize(
    ("dialect", "trial"),
    [("camunda7", rows.SQL), ("camunda7", rows.HTTP), ("camunda8", rows.EXEC)],
    ids=lambda value: getattr(value, "title", value),
)
def test_a_trial_gives_figures(trials, dialect, trial):
    assert min(trials.measure(dialect, trial)) > 0
