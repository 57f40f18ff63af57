"""The inputs: a small one, and those that are large in one way each."""

import base64
import json
import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from statistics import median

from bench.work import HANDLER, JOB_TYPE, Template
from bench.workers import POOL
from harness import web
from harness.lockstep import Sections
from harness.models import Dialect
from harness.postgres import Database

FILL = Path(__file__).with_name("fill.sql")
HOT_KEY = "past-0000000000"
ORDERS = 100_000
POLL_SECONDS = 10
ENOUGH_SECONDS = 0.2


class Scene(Enum):
    SMALL = "small"
    TYPES = "types"
    BYTES = "bytes"
    ROWS = "rows"
    HOT = "hot"


@dataclass(frozen=True)
class Sizes:
    types: int = 500
    bytes: int = 1_000_000
    rows: int = 10_000_000
    hot_rows: int = 100_000
    repeats: int = 5
    job_seconds: float = 1
    idle_seconds: float = POLL_SECONDS  # No timer of an idle daemon is slower, but a pass's.


@dataclass(frozen=True)
class Input:
    """A scene at its size."""

    scene: Scene
    sizes: Sizes

    @property
    def types(self) -> list[str]:
        count = self.sizes.types if self.scene is Scene.TYPES else 1
        return [JOB_TYPE, *(f"other-{number}" for number in range(1, count))]

    @property
    def bytes(self) -> int:
        return self.sizes.bytes if self.scene is Scene.BYTES else 100

    def key(self) -> str:
        return HOT_KEY if self.scene is Scene.HOT else f"key-{uuid.uuid4()}"

    def variables(self) -> str:
        """Random, since PostgreSQL would compress a pattern to nothing."""
        note = base64.b64encode(random.randbytes(self.bytes * 3 // 4)).decode()
        return json.dumps({"orderId": "order-1", "businessId": self.key(), "note": note})

    def sections(self, database: Database, dialect: Dialect, engine_url: str) -> Sections:
        return {
            "database": {"conninfo": database.conninfo, "pool": POOL},
            "engine": {"type": dialect, "url": engine_url, "poll": f"{POLL_SECONDS}s"},
            **{f"job {name}": {"sql": HANDLER} for name in self.types},
        }

    def shape(self, engine_url: str) -> None:
        """Of the jobs and polls of the engine in C."""
        orders = 1 if self.scene is Scene.HOT else ORDERS
        shape = {"noteBytes": self.bytes, "orders": orders, "pollMs": POLL_SECONDS * 1000}
        web.request("POST", f"{engine_url}/bench/shape", json.dumps(shape).encode())

    def repeat(self, seconds_of: Callable[[], float]) -> float:
        """The median in milliseconds. What is slow is repeated less."""
        values = [seconds_of()]
        while len(values) < self.sizes.repeats and sum(values) < ENOUGH_SECONDS:
            values.append(seconds_of())
        return 1000 * median(values)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


class Lasting(Template):
    """One database with a past, which is tidied for each measurement, as a copy would be slow."""

    def __init__(self, template: Template, name: str, rows: int = 0, keys: int = 1) -> None:
        script = f"set bench.rows = {rows}; set bench.keys = {keys}; {FILL.read_text()}"
        self.postgres = template.postgres
        self._database = template.extend(name, lambda database: database.execute(script))._database
        self._database.execute("checkpoint")

    @contextmanager
    def copy(self) -> Iterator[Database]:
        # The engine in C numbers its jobs from the start again. Their ids sort before the past's.
        self._database.execute("""
            truncate bench.audit, lockstep.outbox_queue, lockstep.inbox_queue;
            update bench.orders set version = 0 where version > 0;
            delete from lockstep.job_records where job_id < 'past';
            delete from lockstep.links where state = 'active'""")
        yield self._database
