"""Runs each trial on a fresh copy of the database."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import endless
from bench.ratios import Trial
from bench.reconciler.engine import ELEMENTS, PROCESS, Observed
from bench.reconciler.rows import (
    JOBS_ALONE,
    JOBS_BESIDE,
    LARGE_MEMORY,
    REQUESTS,
    SMALL_MEMORY,
    SMALL_PASS,
)
from bench.usage import pss_megabytes
from bench.work import MismatchError, Template
from bench.workers import Assignment, run_lockstep, run_lockstepd
from harness.models import Dialect
from harness.postgres import Database
from harness.waiting import wait_until

LONGEST_PASS = 600

_FILL = """
    with linked as (
        insert into lockstep.links (event_id, position, engine, process, business_id, instance_id)
        select gen_random_uuid(), n, 'default', %s, 'claim-' || n, n
        from generate_series(1, %s::integer) as n returning business_id)
    insert into bench.claims select business_id, 'OPEN' from linked
"""


@dataclass(frozen=True)
class Sizes:
    seconds: float = 8
    instances: int = 100_000


@contextmanager
def run_reconciler(
    prefix: Path, dialect: Dialect, database: Database, instances: int, interval: str = "1d"
) -> Iterator[tuple[Observed, int]]:
    """A host with no jobs, which has seen each instance once. Gives its engine and its pid."""
    database.execute("create table bench.claims (id text primary key, status text)")
    database.execute(_FILL, PROCESS, instances)
    database.execute("vacuum analyze bench.claims, lockstep.links")
    with Observed(instances) as engine:
        sections = {
            "database": {"conninfo": database.conninfo},
            "engine": {"type": dialect, "url": engine.origin},
            "reconciler": {"interval": interval},
            f"process {PROCESS}": {"table": "bench.claims", "running": "OPEN", "finished": "PAID"},
        }
        with run_lockstepd(prefix, sections) as lockstep:
            full_pass(database, instances)
            yield engine, lockstep.process.pid


def full_pass(database: Database, instances: int) -> float:
    """Its seconds. Raises unless it saw each instance at its element, and nothing amiss."""
    number = database.value("select lockstep.request_pass()")
    finished = (
        "select problem, instances, extract(epoch from finished_at - started_at)"
        " from lockstep.reconciliation where finished_pass >= %s"
    )
    ((problem, seen, seconds),) = wait_until(
        lambda: database.rows(finished, number), "the pass", LONGEST_PASS
    )
    placed = database.value(
        "select count(*) from lockstep.instances"
        " where waiting = array[(%s::text[])[instance_id::integer %% %s + 1]]",
        *(list(ELEMENTS), len(ELEMENTS)),
    )
    causes = database.value("select count(*) from lockstep.finding_records")
    if (problem, seen, placed, causes) != (None, instances, instances, 0):
        raise MismatchError(f"of {instances}: {problem=}, {seen=}, {placed=}, {causes=}")
    return float(seconds)


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        if trial in (JOBS_ALONE, JOBS_BESIDE):
            worker = functools.partial(self._worker, "100ms" if trial == JOBS_BESIDE else "1d")
            seconds = self._sizes.seconds
            return [endless.jobs_a_second(self._template, worker, dialect, 0, seconds).figure]
        instances = self._sizes.instances // (10 if trial in (SMALL_PASS, SMALL_MEMORY) else 1)
        with (
            self._template.copy() as database,
            run_reconciler(self._prefix, dialect, database, instances) as (engine, pid),
        ):
            engine.requests = 0
            seconds = full_pass(database, instances)
            if trial in (SMALL_MEMORY, LARGE_MEMORY):
                return [pss_megabytes(pid)]
            return [
                1000 * engine.requests / instances if trial == REQUESTS else instances / seconds
            ]

    @contextmanager
    def _worker(self, interval: str, assignment: Assignment) -> Iterator[int]:
        """The jobs' own host never has a turn: the other is always due first."""
        with ExitStack() as hosts:
            database, instances = assignment.database, self._sizes.instances
            hosts.enter_context(
                run_reconciler(self._prefix, assignment.dialect, database, instances, interval)
            )
            yield hosts.enter_context(run_lockstep(self._prefix, "lockstep", assignment))
