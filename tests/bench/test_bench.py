"""Each part of the benchmark starts, and its effects match. Nothing here is about speed."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from bench import SOURCE, endless
from bench.rows import BACKLOG, FAR, IDLE, NEAR, PARALLEL
from bench.stage import Sizes, open_stage
from bench.work import MismatchError, Template
from bench.workers import run_lockstep
from harness import BUILD
from harness.postgres import Postgres

PREFIX = Path(os.environ.get("LOCKSTEP_PREFIX", BUILD / "test/install")).resolve()
TINY = Sizes(seconds=0.2, warm_up=0, waiting_tasks=10, parallel_instances=1, idle_starts=2)


@pytest.fixture(scope="module")
def stage():
    with open_stage(PREFIX, TINY) as stage:
        yield stage


@pytest.mark.parametrize(
    ("dialect", "workload", "contender"),
    [
        ("camunda7", NEAR, "java-jdbc-2"),
        ("camunda7", FAR, "lockstep-group"),
        ("camunda8", NEAR, "lockstep"),
        ("camunda8", FAR, "java-call-2"),
    ],
)
def test_effects_match_on_the_endless_engine(stage, dialect, workload, contender):
    sample = stage.measure(dialect, workload, contender)
    assert sample.figure > 0
    assert sample.worker_megabytes > 0


def test_effects_match_on_the_real_engine(stage):
    turns = [(BACKLOG, "lockstep"), (PARALLEL, "java-call-default"), (IDLE, "lockstep")]
    for workload, contender in turns:
        assert stage.measure("camunda7", workload, contender).figure > 0


def test_the_command_prints_a_ratio_beside_its_target():
    options = ["--rows", "call", "--rounds", "1", "--seconds", "0.2", "--warm-up", "0"]
    output = subprocess.check_output([SOURCE / "run", *options, "--prefix", PREFIX], text=True)
    (row,) = (line.split() for line in output.splitlines() if line.startswith("  call "))
    _, ours, _, peer, theirs, _, ratio, target, _ = row
    quotient = float(ours.replace(",", "")) / float(theirs.replace(",", ""))
    assert (peer, target) == ("java-call-8", "1.25x")
    assert float(ratio.removesuffix("x")) == pytest.approx(quotient, rel=0.02, abs=0.01)


def test_completions_that_differ_from_the_effects_are_caught():
    @contextmanager
    def double_auditor(assignment):
        assignment.database.execute("""
            create rule twice as on update to bench.orders
            do also insert into bench.audit (order_id, action) values (new.id, 'again')""")
        with run_lockstep(PREFIX, "lockstep", assignment) as pid:
            yield pid

    with Postgres() as postgres, pytest.raises(MismatchError, match=r"bench\.audit"):
        endless.jobs_a_second(Template(postgres, PREFIX), double_auditor, "camunda7", 0, 0.1)
