"""Runs each trial on a fresh copy of the database that it needs."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from bench.outbox import delivery
from bench.outbox.commits import commits_a_second
from bench.outbox.relay import run_relay
from bench.outbox.rows import FINISHED, HOT_KEY, LATENCY, LONG_TRANSACTION, WAITING, Commits
from bench.outbox.scenes import add_finished_rows, add_waiting_rows
from bench.ratios import Trial
from bench.work import Template
from harness.models import Dialect


@dataclass(frozen=True)
class Sizes:
    commit_seconds: float = 2
    idle_starts: int = 40
    starts: int = 5000
    hot_key_events: int = 500
    waiting_rows: int = 100_000
    finished_rows: int = 1_000_000


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._plain = template
        self._prefix = prefix
        self._sizes = sizes

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises unless every event that was to be delivered arrived once."""
        sizes = self._sizes
        with self._template(trial).copy() as database, ExitStack() as running:
            relay = run_relay(self._prefix, dialect, database)
            if isinstance(trial, Commits):
                if trial.delivering:
                    running.enter_context(relay)
                return [commits_a_second(database, trial, sizes.commit_seconds)]
            if trial == LONG_TRANSACTION:
                running.enter_context(delivery.long_transaction(database))
            engine = running.enter_context(relay)
            if trial == LATENCY:
                return delivery.idle_milliseconds(database, engine, sizes.idle_starts)
            if trial == HOT_KEY:
                return [delivery.events_a_second_on_one_key(database, engine, sizes.hot_key_events)]
            return [delivery.starts_a_second(database, engine, sizes.starts)]

    def _template(self, trial: Trial) -> Template:
        if trial == WAITING:
            return self._with_waiting_rows
        return self._with_finished_rows if trial == FINISHED else self._plain

    @cached_property
    def _with_waiting_rows(self) -> Template:
        rows = self._sizes.waiting_rows
        print(f"Making {rows:,} waiting rows", flush=True)
        return self._plain.extend("waiting", partial(add_waiting_rows, self._prefix, rows=rows))

    @cached_property
    def _with_finished_rows(self) -> Template:
        rows = self._sizes.finished_rows
        print(f"Making {rows:,} finished rows", flush=True)
        return self._plain.extend("finished", partial(add_finished_rows, rows=rows))
