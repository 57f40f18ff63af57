"""How soon and how fast events leave. Each time runs from sending COMMIT to the last arrival."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.endless import Engine
from bench.outbox.relay import wait_for_arrivals
from bench.work import MismatchError
from harness.postgres import Database

# Long enough for the outbox to go to sleep.
IDLE_SECONDS = 0.06

_EACH_ORDER = """
    from generate_series(%s::integer, %s::integer) n, concat('order-', n) id,
        jsonb_build_object('orderId', id) variables"""
_STARTS = f"select count(lockstep.start_process('bench', id, variables)) {_EACH_ORDER}"
_ON_ONE_KEY = f"""
    select count(lockstep.publish('bench', 'touched', 'hot', variables, business_id => id))
    {_EACH_ORDER}"""


def _seconds_to_deliver(
    database: Database, engine: Engine, statement: str, size: int, waves: int
) -> list[float]:
    """For each wave of `size` events in one transaction, after one more that only warms up."""
    seconds = []
    with database.connect() as connection:
        for last in range(size, size * (waves + 1) + 1, size):
            with connection.transaction():
                connection.execute(statement.encode(), (last - size + 1, last))
                committing_at = time.monotonic()
            time.sleep(IDLE_SECONDS)  # Asking the engine at once would also compete for a core.
            seconds.append(wait_for_arrivals(engine, last).last_at - committing_at)
    return seconds[1:]


def idle_milliseconds(database: Database, engine: Engine, starts: int) -> list[float]:
    return [1000 * each for each in _seconds_to_deliver(database, engine, _STARTS, 1, starts)]


def starts_a_second(database: Database, engine: Engine, starts: int) -> float:
    (seconds,) = _seconds_to_deliver(database, engine, _STARTS, starts, 1)
    return starts / seconds


def events_a_second_on_one_key(database: Database, engine: Engine, events: int) -> float:
    (seconds,) = _seconds_to_deliver(database, engine, _ON_ONE_KEY, events, 1)
    if overtaken := engine.arrivals().overtaken:
        raise MismatchError(f"{overtaken} events of one key came out of order")
    return events / seconds


@contextmanager
def long_transaction(database: Database) -> Iterator[None]:
    """Holds a snapshot and a transaction id, so that no dead row can be removed."""
    with database.connect() as connection, connection.transaction():
        connection.execute("set transaction isolation level repeatable read")
        connection.execute("select pg_current_xact_id()")
        yield
