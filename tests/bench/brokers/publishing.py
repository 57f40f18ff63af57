"""Events from a transaction to a broker, timed from sending the first COMMIT to the last record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.outbox.relay import PATIENCE_SECONDS
from bench.usage import pss_megabytes
from bench.work import MismatchError
from bench.workers import run_lockstepd
from harness.broker import Mailbox
from harness.kafka import Topic
from harness.postgres import Database
from harness.waiting import wait_until

EACH_ORDER = """
    from generate_series(%s::integer, %s::integer) n, concat('order-', n) id,
        jsonb_build_object('orderId', id, 'status', 'TOUCHED', 'version', n) payload"""
_PUBLISH = f"select count(lockstep.publish('bench', 'touched', id, payload)) {EACH_ORDER}"
_LAST_CONFIRMED = "select extract(epoch from max(finished_at))::float from lockstep.outbox_events"


@dataclass(frozen=True)
class Relay:
    """A running process, and the statement that hands it a range of orders."""

    pid: int
    database: Database
    statement: str


@contextmanager
def run_lockstep(prefix: Path, database: Database, mailbox: Mailbox) -> Iterator[Relay]:
    sections = {
        "database": {"conninfo": database.conninfo},
        "destination bench": mailbox.as_destination,
    }
    with run_lockstepd(prefix, sections) as lockstep:
        yield Relay(lockstep.process.pid, database, _PUBLISH)


def _enqueue(relay: Relay, orders: range, per_transaction: int) -> float:
    """Return the time of day at which the first COMMIT was sent."""
    commits = []
    with relay.database.connect() as connection:
        for first in orders[::per_transaction]:
            with connection.transaction():
                last = min(first + per_transaction - 1, orders[-1])
                connection.execute(relay.statement.encode(), (first, last))
                commits.append(time.time())
    return commits[0]


def rate_and_memory(
    relay: Relay, mailbox: Mailbox, events: int, per_transaction: int
) -> tuple[float, float]:
    """Events a second, and the larger of the PSS at the last commit and at the last record."""

    def wait_for(count: int) -> None:
        wait_until(lambda: mailbox.count() >= count, f"{count} events", PATIENCE_SECONDS)

    _enqueue(relay, range(1), 1)  # It only opens the connections.
    wait_for(1)
    started = _enqueue(relay, range(1, events + 1), per_transaction)
    megabytes = pss_megabytes(relay.pid)
    wait_for(events + 1)
    megabytes = max(megabytes, pss_megabytes(relay.pid))

    messages = mailbox.received()
    if sorted(each.json["version"] for each in messages) != list(range(events + 1)):
        raise MismatchError(f"the {len(messages)} records are not the {events + 1} events")
    if isinstance(mailbox, Topic):
        ended = max(each.properties["timestamp"] for each in messages) / 1000
    else:
        ended = relay.database.value(_LAST_CONFIRMED)  # RabbitMQ keeps no time of arrival.
    return events / (ended - started), megabytes
