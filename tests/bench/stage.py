"""The servers that measurements share. Each is started, and warmed, when first needed."""

import functools
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench import endless, ratios, real
from bench.brokers import trials as broker_trials
from bench.handlers import trials as handlers_trials
from bench.inbox import trials as inbox_trials
from bench.outbox import trials as outbox_trials
from bench.reconciler import trials as reconciler_trials
from bench.rows import BACKLOG, IDLE, PARALLEL, Workload
from bench.trace import trials as trace_trials
from bench.usage import Sample
from bench.wide import trials as wide_trials
from bench.work import Template
from bench.workers import LOCKSTEP_SETTINGS, Jvm, Worker, run_lockstep
from harness.models import Dialect
from harness.postgres import Postgres

# Room for the whole run's data and log, so that no checkpoint falls inside a measurement.
POSTGRES_SETTINGS = {"shared_buffers": "512MB", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}

WARM_UP_PEERS = ("java-jdbc-8", "java-call-8")


@dataclass(frozen=True)
class Sizes:
    seconds: float = 8
    warm_up: float = 45
    java_batch: int = 50
    waiting_tasks: int = 1500
    parallel_instances: int = 20
    idle_starts: int = 60
    outbox: outbox_trials.Sizes = field(default_factory=outbox_trials.Sizes)
    inbox: inbox_trials.Sizes = field(default_factory=inbox_trials.Sizes)
    brokers: broker_trials.Sizes = field(default_factory=broker_trials.Sizes)
    handlers: handlers_trials.Sizes = field(default_factory=handlers_trials.Sizes)
    trace: trace_trials.Sizes = field(default_factory=trace_trials.Sizes)
    reconciler: reconciler_trials.Sizes = field(default_factory=reconciler_trials.Sizes)
    wide: wide_trials.Sizes = field(default_factory=wide_trials.Sizes)


@contextmanager
def open_stage(prefix: Path | None, sizes: Sizes) -> Iterator[Stage]:
    """`prefix` is where Lockstep is installed; the Java contenders need none."""
    with Postgres(fsync=True, settings=POSTGRES_SETTINGS) as postgres, ExitStack() as servers:
        yield Stage(Template(postgres, prefix), servers, prefix, sizes)


class Stage:
    def __init__(
        self, template: Template, servers: ExitStack, prefix: Path | None, sizes: Sizes
    ) -> None:
        self._template = template
        self._servers = servers
        self._prefix = prefix
        self._sizes = sizes
        self._jvms: dict[Dialect, Jvm] = {}
        self._real: real.RealEngine | None = None

    def measure(self, dialect: Dialect, workload: Workload, contender: str) -> Sample:
        """Raises unless the effects in the database match the engine's completions."""
        worker, sizes = self._worker(dialect, contender), self._sizes
        if workload.delay_ms is not None:
            return endless.jobs_a_second(
                self._template, worker, dialect, workload.delay_ms, sizes.seconds
            )
        engine = self._real_engine(worker)
        run, instances = {
            BACKLOG: (engine.backlog, sizes.waiting_tasks),
            PARALLEL: (engine.parallel, sizes.parallel_instances),
            IDLE: (engine.idle, sizes.idle_starts),
        }[workload]
        return run(worker, instances)

    @functools.cached_property
    def parts(self) -> dict[str, ratios.Trials]:
        assert self._prefix, "Lockstep is not installed"
        common, sizes = (self._template, self._prefix), self._sizes
        return {
            "outbox": outbox_trials.Trials(*common, sizes.outbox),
            "inbox": inbox_trials.Trials(*common, sizes.inbox),
            "brokers": broker_trials.Trials(*common, sizes.brokers, self._servers, sizes.warm_up),
            "handlers": handlers_trials.Trials(*common, sizes.handlers),
            "trace": trace_trials.Trials(*common, sizes.trace),
            "reconciler": reconciler_trials.Trials(*common, sizes.reconciler),
            "wide": wide_trials.Trials(*common, sizes.wide),
        }

    def _worker(self, dialect: Dialect, contender: str) -> Worker:
        if contender in LOCKSTEP_SETTINGS:
            assert self._prefix, "Lockstep is not installed"
            return functools.partial(run_lockstep, self._prefix, contender)
        return functools.partial(self._jvm(dialect).run, contender)

    def _jvm(self, dialect: Dialect) -> Jvm:
        if dialect not in self._jvms:
            self._jvms[dialect] = self._servers.enter_context(Jvm(self._sizes.java_batch))
            if seconds := self._sizes.warm_up / len(WARM_UP_PEERS):
                print(f"Warming the Java client's JVM for {self._sizes.warm_up:g} s", flush=True)
                for peer in WARM_UP_PEERS:
                    worker = self._worker(dialect, peer)
                    endless.jobs_a_second(self._template, worker, dialect, 0, seconds)
        return self._jvms[dialect]

    def _real_engine(self, worker: Worker) -> real.RealEngine:
        if not self._real:
            print(f"Starting Camunda 7 and warming it for {self._sizes.warm_up:g} s", flush=True)
            self._real = self._servers.enter_context(real.run_engine(self._template))
            warm_at = time.monotonic() + self._sizes.warm_up
            while time.monotonic() < warm_at:
                self._real.backlog(worker, self._sizes.waiting_tasks)
            if self._sizes.warm_up:  # A long poll runs other code.
                self._real.idle(worker, 4 * self._sizes.idle_starts)
        return self._real
