"""A backlog in a broker, stored and handled. Each time runs from the first event's arrival."""

from pathlib import Path

from bench.outbox.relay import PATIENCE_SECONDS
from bench.work import HANDLER, Effects, check_effects
from bench.workers import POOL, run_lockstepd
from harness.broker import Mailbox, Message
from harness.lockstep import Sections
from harness.postgres import Database
from harness.waiting import wait_for_value

_HANDLED = "select coalesce(max(id), 0) from bench.audit"
_SECONDS = """
    select extract(epoch from max(received_at) - min(received_at))::float,
        extract(epoch from max(finished_at) - min(received_at))::float,
        count(*) filter (where received_at > (select min(received_at) from lockstep.inbox_events))
    from lockstep.inbox_events"""


def stored_and_handled(
    prefix: Path, database: Database, mailbox: Mailbox, events: int
) -> tuple[float, float]:
    """Both in events a second. The handler runs while later events are being stored."""
    orders = range(1, events + 1)
    mailbox.send(Message.of({"orderId": f"order-{n}"}, f"order-{n}") for n in orders)
    names = {"event_id": "/orderId", "business_id": "/orderId"}
    sections: Sections = {
        "database": {"conninfo": database.conninfo, "pool": POOL},
        "source bench": mailbox.as_source | names | {"sql": HANDLER},
    }
    with run_lockstepd(prefix, sections):
        wait_for_value(lambda: database.value(_HANDLED), events, PATIENCE_SECONDS)
    check_effects(database, Effects(events, sum(orders)))
    ((storing, handling, after_first_batch),) = database.rows(_SECONDS)
    return after_first_batch / storing, events / handling
