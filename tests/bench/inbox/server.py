"""A lockstepd with one signed source and one command that waits, beside the engine in C."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.endless import BASE_PATHS, Engine, run_engine
from bench.work import HANDLER, MismatchError
from bench.workers import run_lockstepd
from harness.lockstep import Lockstep, Sections
from harness.models import Dialect
from harness.postgres import Database
from harness.processes import LOOPBACK, free_port

SIGNING_KEY = "a-signing-key-for-the-benchmark"
TOKEN = "a-token-for-the-benchmark"


@dataclass(frozen=True)
class Inbox:
    port: int
    lockstep: Lockstep
    database: Database
    engine: Engine


@contextmanager
def run_inbox(
    prefix: Path, dialect: Dialect, database: Database, handling: bool = True
) -> Iterator[Inbox]:
    """Without `handling`, events are only stored: they wait for a function that is missing."""
    port = free_port()
    with run_engine(delay_ms=0) as engine:
        sections: Sections = {
            "database": {"conninfo": database.conninfo},
            "engine": {"type": dialect, "url": engine.url + BASE_PATHS[dialect]},
            "inbox": {"listen": f"{LOOPBACK}:{port}"},
            "source bench": {
                "type": "http",
                "auth": "standard-webhooks",
                "secret": f"whsec_{base64.b64encode(SIGNING_KEY.encode()).decode()}",
                "event_type": "/type",
                "business_id": "/orderId",
                "sql": HANDLER if handling else "bench.missing",
            },
            "command bench": {"sql": "bench.start_order", "token": TOKEN, "wait": "user_task"},
        }
        with run_lockstepd(prefix, sections) as lockstep:
            yield Inbox(port, lockstep, database, engine)
        if refused := engine.ledger().refused:
            raise MismatchError(f"the engine refused {refused} requests")
