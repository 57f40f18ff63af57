"""Times the whole command, to its exit. It has --offline, since no engine has these orders."""

import hashlib
import json
import random
import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.ratios import Trial
from bench.work import MismatchError, Template
from harness.lockstep import Lockstep
from harness.models import Dialect
from harness.postgres import Database

FILL = Path(__file__).with_name("fill.sql")
ENTRIES = 15  # That the rows of one order make.


@dataclass(frozen=True)
class Sizes:
    orders: int = 1_000_000
    traced: int = 5


def ids_of(number: int) -> list[str]:
    """One of each kind."""

    def digest(word: str) -> str:
        return hashlib.md5(f"{word}{number}".encode()).hexdigest()

    return [
        f"order-{number}",
        f"payment-{number}",
        *(digest(word) for word in ("instance", "job", "trace")),
        *(str(uuid.UUID(digest(word))) for word in ("command", "event")),
    ]


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes

    @cached_property
    def _database(self) -> Database:
        """A trace only reads, so all rounds share it."""
        database = self._template.postgres.create_database("bench_trace")
        with Lockstep(self._prefix, {"database": {"conninfo": database.conninfo}}) as lockstep:
            lockstep.ctl("migrate")
        database.execute(f"set bench.orders = {self._sizes.orders}; {FILL.read_text()}")
        database.execute("vacuum (freeze, analyze)")
        database.execute("checkpoint")
        return database

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises unless each id leads to its own order's whole story."""
        numbers = random.sample(range(1, self._sizes.orders + 1), self._sizes.traced)
        sections = {"database": {"conninfo": self._database.conninfo}}
        with Lockstep(self._prefix, sections) as lockstep:
            return [_time(lockstep, id, number) for number in numbers for id in ids_of(number)]


def _time(lockstep: Lockstep, id: str, number: int) -> float:
    started = time.perf_counter()
    output = lockstep.ctl("--json", "trace", "--offline", id).stdout
    milliseconds = (time.perf_counter() - started) * 1000
    trace = json.loads(output)
    found = trace["business_id"], len(trace["timeline"])
    if found != (f"order-{number}", ENTRIES):
        raise MismatchError(f"{id} of order-{number} led to {found}")
    return milliseconds
