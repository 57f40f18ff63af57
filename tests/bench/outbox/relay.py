"""A lockstepd that delivers to the engine in C, and the check that each event came once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.endless import BASE_PATHS, Arrivals, Engine, run_engine
from bench.work import Effects, MismatchError
from bench.workers import run_lockstepd
from harness.lockstep import Sections
from harness.models import Dialect
from harness.postgres import Database
from harness.waiting import wait_until

PATIENCE_SECONDS = 120

# Rows that only set the scene have business ids of another form.
_ENQUEUED = """
    select count(*), coalesce(sum(substr(business_id, 7)::bigint), 0)
    from lockstep.outbox_events where business_id like 'order-%'"""
_DELIVERED = f"{_ENQUEUED} and status = 'delivered'"


def wait_for_arrivals(engine: Engine, count: int) -> Arrivals:
    def arrived() -> Arrivals | None:
        arrivals = engine.arrivals()
        return arrivals if arrivals.count >= count else None

    return wait_until(arrived, f"{count} events to arrive", PATIENCE_SECONDS)


@contextmanager
def run_relay(prefix: Path, dialect: Dialect, database: Database) -> Iterator[Engine]:
    """At its end, waits for all that was enqueued, and raises unless just that has arrived."""
    with run_engine(delay_ms=0) as engine:
        sections: Sections = {
            "database": {"conninfo": database.conninfo},
            "engine": {"type": dialect, "url": engine.url + BASE_PATHS[dialect]},
            "destination bench": {"type": "http", "url": f"{engine.url}/bench/events"},
        }
        with run_lockstepd(prefix, sections):
            yield engine
            wait_for_arrivals(engine, Effects.read(database, _ENQUEUED).jobs)
        arrivals, delivered = engine.arrivals(), Effects.read(database, _DELIVERED)
        if Effects(arrivals.count, arrivals.order_sum) != delivered:
            raise MismatchError(f"the engine saw {arrivals}, but the outbox shows {delivered}")
        if refused := engine.ledger().refused:
            raise MismatchError(f"the engine refused {refused} requests")
