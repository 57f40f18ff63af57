"""The business database: the same for every measurement, and checked after each."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench import SOURCE
from harness.lockstep import Lockstep
from harness.postgres import Database, Postgres

JOB_TYPE = "touch-order"
HANDLER = "bench.touch_order"


class MismatchError(Exception):
    """A worker did something other than the work, so its time means nothing."""


@dataclass(frozen=True)
class Effects:
    """A number of jobs, and the sum of their orders' numbers as a check on which they were."""

    jobs: int
    order_sum: int

    @classmethod
    def read(cls, database: Database, query: str) -> Effects:
        return cls(*map(int, database.rows(query)[0]))


_EFFECTS = {
    "orders": "select sum(version), sum(version * substr(id, 7)::bigint) from bench.orders",
    "audit": "select count(*), coalesce(sum(substr(order_id, 7)::bigint), 0) from bench.audit",
}


def check_effects(database: Database, completed: Effects) -> None:
    for table, query in _EFFECTS.items():
        found = Effects.read(database, query)
        if found != completed:
            raise MismatchError(f"{completed} were done, but bench.{table} shows {found}")


class Template:
    """The database that each measurement gets a copy of; with Lockstep's schema, given `prefix`."""

    def __init__(self, postgres: Postgres, prefix: Path | None) -> None:
        self.postgres = postgres
        self._database = postgres.create_database("bench_template")
        self._database.execute((SOURCE / "work.sql").read_text())
        self._database.execute("vacuum (freeze, analyze) bench.orders")
        if prefix:
            with Lockstep(prefix, {"database": {"conninfo": self._database.conninfo}}) as lockstep:
                lockstep.ctl("migrate")

    def extend(self, name: str, fill: Callable[[Database], None]) -> Template:
        """Another template, which also holds what `fill` adds."""
        extended = copy.copy(self)
        extended._database = self._clone(f"bench_{name}")
        fill(extended._database)
        extended._database.execute("vacuum (freeze, analyze)")
        return extended

    def _clone(self, name: str) -> Database:
        self.postgres.admin.execute(f"create database {name} template {self._database.name}")
        return replace(self._database, name=name)

    @contextmanager
    def copy(self) -> Iterator[Database]:
        admin, database = self.postgres.admin, self._clone("bench")
        try:
            admin.execute("checkpoint")
            yield database
        finally:
            admin.execute("drop database bench with (force)")
