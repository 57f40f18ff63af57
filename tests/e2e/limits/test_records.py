"""What the database keeps, and how much of it lockstepctl shows."""

import pytest

from e2e.support.outbox import Outbox, refused
from e2e.support.traces import Operator

MIB = 2**20


def test_the_size_of_a_commands_request_and_response(db):
    largest, over = (["x" * (size - len('[""]'))] for size in (2 * MIB, 2 * MIB + 1))
    sql = Outbox(db)

    assert "2 MiB" in refused(sql.begin_command, "submit", "key", None, over).message_primary
    with sql.transaction() as command:
        command.begin_command("submit", "key", None, largest)
        assert "2 MiB" in refused(command.finish_command, "submit", "key", over).message_primary
        command.rollback()
        command.begin_command("submit", "key", None, largest)
        command.finish_command("submit", "key", largest)

    assert sql.begin_command("submit", "key", None, largest) == largest


@pytest.mark.bulky
def test_the_number_of_findings_of_one_check(db, lockstep):
    db.execute("""
        create table odd as select 3 as count;
        create function odd_orders() returns table (business_id text, detail text) language sql
        as $$ select 100000 + n || '', 'odd' from public.odd, generate_series(1, count) as n $$""")
    lockstep.configure({"check odd": {"sql": "odd_orders"}, "reconciler": {"grace": "0s"}})
    lockstep.start()
    lockstep.ctl("reconcile")
    lockstep.ctl("findings", "ack", "--kind", "odd", "--reason", "these make room")

    db.execute("update odd set count = 100000")
    lockstep.ctl("reconcile")

    assert db.value("select count(*) from lockstep.findings where status = 'open'") == 10_000
    assert len(lockstep.ctl_json("findings")) == 50


@pytest.mark.bulky
def test_a_long_story_is_cut_and_still_diagnosed_rightly(db, lockstep):
    """Each job failed once and then committed. Only the first was refused."""
    db.execute("""
        insert into lockstep.failure_records
            (engine, job_id, job_type, instance_id, business_id, sqlstate, retries)
        select 'default', n, 'work', 'instance', '1001', 'P0001', 2 from generate_series(1, 5000) n;
        insert into lockstep.job_records (processed_at, engine, job_id, job_type, instance_id,
            business_id, outcome, engine_answer)
        select now() + reference * interval '1ms', engine, job_id, job_type, instance_id,
            business_id, 'complete', case job_id when '1' then 'refused' else 'accepted' end
        from lockstep.failure_records""")

    trace = Operator(lockstep, db).trace("1001", "--offline")

    assert (len(trace.entries), trace.kinds) == (500, ["process_did_not_move"])
    assert "9500 earlier entries" in trace.document["limits"][0]
    listed = [job["job_id"] for job in lockstep.ctl_json("jobs")]
    assert listed == [str(n) for n in range(4951, 5001)]
