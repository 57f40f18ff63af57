"""Throughput against an engine that costs almost nothing and never runs out of jobs."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bench import programs
from bench.usage import Meter, Sample
from bench.work import Effects, MismatchError, Template, check_effects
from bench.workers import Assignment, Worker
from harness import web
from harness.models import Dialect
from harness.processes import LOOPBACK
from harness.waiting import wait_for_value, wait_until

BASE_PATHS = {"camunda7": "/engine-rest", "camunda8": ""}


@dataclass(frozen=True)
class Ledger:
    """The engine's counts. `refused` is requests that made no sense, such as a second answer."""

    handed_out: int
    completed: int
    failed: int
    returned: int
    refused: int
    completed_order_sum: int

    @property
    def open(self) -> int:
        return self.handed_out - self.completed - self.failed - self.returned


@dataclass(frozen=True)
class Arrivals:
    """The starts and events that came. `last_at` is on the clock of `time.monotonic`."""

    count: int
    order_sum: int
    overtaken: int
    last_at: float


@dataclass(frozen=True)
class Engine:
    pid: int
    url: str

    def ledger(self) -> Ledger:
        return Ledger(**web.request("GET", f"{self.url}/bench/ledger").json)

    def arrivals(self) -> Arrivals:
        return Arrivals(**web.request("GET", f"{self.url}/bench/arrivals").json)

    def show_tasks(self, instances: range) -> float:
        """Give each a user task, and return when that was, on the clock of `time.monotonic`."""
        body = f'{{"first": {instances[0]}, "last": {instances[-1]}}}'.encode()
        return float(web.request("POST", f"{self.url}/bench/tasks", body).json)

    def run_dry(self) -> None:
        """Hand out no more jobs, and wait for an answer to each that is out."""
        web.request("POST", f"{self.url}/bench/close")
        wait_for_value(lambda: self.ledger().open, 0)


@contextmanager
def run_engine(delay_ms: int) -> Iterator[Engine]:
    program = programs.build("endless-engine", "engine")
    with subprocess.Popen([program, str(delay_ms)], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield Engine(process.pid, f"http://{LOOPBACK}:{int(process.stdout.readline())}")
        finally:
            process.kill()


def jobs_a_second(
    template: Template, worker: Worker, dialect: Dialect, delay_ms: int, seconds: float
) -> Sample:
    with template.copy() as database, run_engine(delay_ms) as engine:
        with worker(Assignment(dialect, engine.url + BASE_PATHS[dialect], database)) as pid:
            wait_until(lambda: engine.ledger().completed, "the first completion")
            time.sleep(min(seconds / 3, 2))  # Pools fill and plans are cached.
            sample = _measure(engine, Meter(pid, template.postgres.pid, engine.pid), seconds)
            engine.run_dry()
        ledger = engine.ledger()
        if ledger.failed or ledger.refused:
            raise MismatchError(f"jobs failed or requests were refused: {ledger}")
        check_effects(database, Effects(ledger.completed, ledger.completed_order_sum))
    return sample


def _measure(engine: Engine, meter: Meter, seconds: float) -> Sample:
    before, started = engine.ledger().completed, time.monotonic()
    time.sleep(seconds)
    jobs = wait_until(lambda: engine.ledger().completed - before, "another completion")
    return meter.sample(jobs / (time.monotonic() - started), jobs)
