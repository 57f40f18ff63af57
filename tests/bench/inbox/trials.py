"""Runs each trial on a fresh copy of the database."""

from dataclasses import dataclass
from pathlib import Path

from bench.inbox import events, waiters
from bench.inbox.rows import CROWDED_ANSWER, MEMORY, Events
from bench.inbox.server import run_inbox
from bench.outbox.commits import commits_a_second
from bench.outbox.rows import Commits
from bench.ratios import Trial
from bench.work import Template
from harness.models import Dialect
from harness.postgres import Database


@dataclass(frozen=True)
class Sizes:
    seconds: float = 2
    answers: int = 20
    waiters: int = 5000


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises unless the rows match the acknowledgements, and each waiter got its own task."""
        sizes = self._sizes
        with self._template.copy() as database:
            if isinstance(trial, Commits):
                return [commits_a_second(database, trial, sizes.seconds)]
            if isinstance(trial, Events):
                return [self._events_a_second(dialect, database, trial)]
            with run_inbox(self._prefix, dialect, database) as inbox:
                if trial == MEMORY:
                    return [waiters.megabytes(inbox, sizes.waiters)]
                others = sizes.waiters if trial == CROWDED_ANSWER else 0
                return waiters.answer_milliseconds(inbox, sizes.answers, others)

    def _events_a_second(self, dialect: Dialect, database: Database, trial: Events) -> float:
        with run_inbox(self._prefix, dialect, database, trial.handling) as inbox:
            load = events.send(inbox, trial.connections, self._sizes.seconds)
        events.check_stored(database, load)
        return load.acknowledged / load.seconds
