"""What the outbox already holds when a trial begins."""

from pathlib import Path

from bench.outbox.relay import PATIENCE_SECONDS, run_relay
from harness.postgres import Database
from harness.waiting import wait_for_value

_NOT_DUE = "select lockstep.start_process('bench', 'stuck', not_before => now() + '1 day')"
_BEHIND_IT = "select count(lockstep.start_process('bench', 'stuck')) from generate_series(1, %s)"
_AWAKE = "select count(*) from lockstep.outbox_queue where not asleep"

# What delivered starts leave behind, written directly: delivering a million would take minutes.
_FINISHED = """
    with events as (
        insert into lockstep.outbox_history (position, id, enqueued_at, target, key, kind, name,
            business_id, payload, status, attempts, doubts, instance_id)
        select -n, gen_random_uuid(), now(), 'engine:default', id, 'start', 'bench', id,
            jsonb_build_object('orderId', id), 'delivered', 0, 0, 'instance-' || n
        from generate_series(1, %s::integer) n, concat('past-', n) id
        returning *
    )
    insert into lockstep.links (event_id, position, engine, process, business_id, instance_id)
    select id, position, 'default', name, business_id, instance_id from events"""


def add_waiting_rows(prefix: Path, database: Database, rows: int) -> None:
    """On one key, behind a start that is not due. A daemon has already looked at each."""
    database.execute(_NOT_DUE)
    database.execute(_BEHIND_IT, rows)
    with run_relay(prefix, "camunda7", database):
        wait_for_value(lambda: database.value(_AWAKE), 1, PATIENCE_SECONDS)


def add_finished_rows(database: Database, rows: int) -> None:
    database.execute(_FINISHED, rows)
