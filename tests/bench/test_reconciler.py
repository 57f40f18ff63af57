"""Each of the reconciler's trials runs, and its check can fail. Nothing here is about speed."""

import pytest

from bench.reconciler import rows
from bench.reconciler.trials import Sizes, Trials, full_pass, run_reconciler
from bench.test_bench import PREFIX
from bench.work import MismatchError, Template
from harness.postgres import Postgres

TINY = Sizes(seconds=0.2, instances=2000)


@pytest.fixture(scope="module")
def template():
    with Postgres() as postgres:
        yield Template(postgres, PREFIX)


@pytest.mark.parametrize("dialect", ["camunda7", "camunda8"])
def test_a_pass_asks_by_the_batch(template, dialect):
    (requests,) = Trials(template, PREFIX, TINY).measure(dialect, rows.REQUESTS)
    assert 0 < requests <= rows.REQUEST_LIMIT


def test_jobs_run_beside_passes(template):
    assert min(Trials(template, PREFIX, TINY).measure("camunda7", rows.JOBS_BESIDE)) > 0


def test_a_pass_that_finds_something_amiss_is_caught(template):
    with template.copy() as database, run_reconciler(PREFIX, "camunda7", database, 10):
        database.execute("update bench.claims set status = 'PAID' where id = 'claim-1'")
        with pytest.raises(MismatchError, match="causes=1"):
            full_pass(database, 10)
