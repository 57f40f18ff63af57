"""The trace's trial runs, and its check can fail. Nothing here is about speed."""

import pytest

from bench.test_bench import PREFIX
from bench.trace.rows import TRACE
from bench.trace.trials import Sizes, Trials
from bench.work import MismatchError, Template
from harness.postgres import Database, Postgres


def test_the_trial_gives_figures_and_notices_a_missing_entry():
    with Postgres() as postgres:
        trials = Trials(Template(postgres, None), PREFIX, Sizes(orders=10, traced=1))
        assert min(trials.measure("camunda7", TRACE)) > 0

        Database(postgres.port, "bench_trace").execute("truncate lockstep.transition_records")
        with pytest.raises(MismatchError):
            trials.measure("camunda7", TRACE)
