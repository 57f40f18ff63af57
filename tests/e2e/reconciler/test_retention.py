"""What is removed once it is old, and what must stay."""

import pytest
from psycopg.types.json import Jsonb

from e2e.support.inbox import Inbox
from e2e.support.outbox import by_both_routes
from harness.models import Task, UserTask
from harness.waiting import wait_for_value

FIXED_SIZE = {"installation", "entities", "passes", "sweeps"}
AT_WORK = {"outbox_queue", "inbox_queue", "follow_ups", "unlinked_instances"}
GIGABYTE, MINUTE = 131072, 60_000  # In pages, and in milliseconds.
TABLES = "select tablename from pg_tables where schemaname = 'lockstep'"

HANDLERS = """
    create function submit(p_process text, p_order text, out event text) language sql
    as $$ select lockstep.start_process(p_process, p_order, dedupe_key => p_order) $$;
    create function note() returns void language sql as 'select'
"""


def filled_tables(db):
    tables = db.column(TABLES)
    looks = (f"(select '{t}' from lockstep.{t} limit 1)" for t in set(tables) - FIXED_SIZE)
    return set(db.column(" union all ".join(looks)))


def age(db):
    """Move every time in Lockstep's records back by 40 days."""
    columns = db.rows("""
        select table_name, string_agg(format('%1$I = %1$I - interval ''40d''', column_name), ',')
        from information_schema.columns
            join information_schema.tables using (table_schema, table_name)
        where table_schema = 'lockstep' and table_type = 'BASE TABLE' and table_name <> 'passes'
            and data_type like 'timestamp%' and column_name <> 'not_before'
        group by 1
    """)
    db.execute(";".join(f"update lockstep.{table} set {changes}" for table, changes in columns))


@by_both_routes
def test_every_table_empties_and_the_audit_lasts_longer(app, db, lockstep, order, reconciler):
    db.execute(HANDLERS)
    work = app.add()
    inbox = Inbox(lockstep, db)
    inbox.add_source("public.note", event_id="/id")
    inbox.add_command("public.submit", wait="end")
    reconciler.configure(interval="1h")
    lockstep.start()
    assert inbox.command({"process": work.type, "order": order}).status == 200
    inbox.wait_for(inbox.store("e1", order))
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    db.execute("""
        select lockstep.record_failure('inbox', 'e1', 'payments', null, '22012', '', '', '', 0);
        insert into lockstep.job_claims (key) values ('k');
        insert into lockstep.job_answers (job_id, outcome, look_at) values ('j', '{}', null);
        insert into lockstep.deferrals (job_id, engine, job_type, instance_id, deadline, gone)
        values ('j', 'default', 't', 'i', now(), true);
        insert into lockstep.finding_records
            (pass, rule, kind, subject, severity, evidence, next_step, status, resolved_at)
        values (0, 'r', 'k', 's', 'warning', '{}', '', 'resolved', now());
        insert into lockstep.operator_actions (operator, action, subject, reason)
        values ('ann', 'a', 's', 'r');
        insert into lockstep.transition_records (entity, entity_id, business_id, to_status)
        values ('orders', '1', '1', 'DONE')
    """)
    reconciler.full_pass()
    young = filled_tables(db)
    assert young == set(db.column(TABLES)) - FIXED_SIZE - AT_WORK

    age(db)

    assert reconciler.full_pass()["problem"] is None
    assert filled_tables(db) == {"transition_records", "operator_actions"}
    reconciler.configure(audit_retention="30d", interval="100ms")
    lockstep.ctl("reload")
    wait_for_value(lambda: filled_tables(db), set())


def test_what_deduplication_needs_stays(app, db, lockstep, order, outbox, reconciler):
    unreported = app.add(name="unreported", lock="1h")
    keyed = app.add(name="keyed", idempotency_key="key", model=lambda t: [Task(t), UserTask("u")])
    keyed.configure(lock="2s")  # The killed daemon's poll may still be open, and take its job.
    reconciler.configure(interval="1h", grace="30d")
    unreported.commit_unreported()
    lockstep.start()
    outbox.started(keyed.type, order, {"key": order})
    answers = "select engine_answer from lockstep.processed_jobs order by 1"
    wait_for_value(lambda: db.column(answers), ["accepted", None])
    lockstep.stop()
    later = outbox.publish("hooks", "t", "k", dedupe_key="once", not_before="2999-01-01")
    age(db)

    lockstep.start()

    assert reconciler.full_pass()["problem"] is None
    assert db.value("select count(*) from lockstep.processed_jobs") == 2
    assert db.column("select business_id from lockstep.instances") == [order]
    assert outbox.publish("hooks", "t", "k", dedupe_key="once") == later


def test_an_open_finding_keeps_its_records_among_many_pages(db, lockstep, reconciler):
    db.execute("""
        insert into lockstep.job_records (job_id, engine, job_type, instance_id, business_id,
            outcome, variables, engine_answer, answered_at)
        select n, 'default', 't', n, n, 'complete', to_jsonb(repeat('x', 900)),
            case n when 9000 then 'cancelled' else 'accepted' end, now()
        from generate_series(1, 10000) as n
    """)
    lockstep.start()
    reconciler.wait_for_only("orphaned_effect", "9000")
    kept = "select business_id from lockstep.processed_jobs"

    age(db)

    wait_for_value(lambda: db.column(kept), ["9000"])
    reconciler.full_pass()
    assert reconciler.findings() == [("orphaned_effect", "9000", "open")]
    reconciler.acknowledge()
    reconciler.wait_until_resolved()
    assert db.column(kept) == []


def test_a_deferral_goes_with_its_record_though_its_deadline_is_later(db, lockstep, reconciler):
    db.execute("""
        insert into lockstep.job_records (job_id, engine, job_type, instance_id, outcome,
            engine_answer, answered_at)
        values ('j', 'default', 't', 'i', 'complete', 'accepted', now());
        insert into lockstep.deferrals (job_id, engine, job_type, instance_id, deadline)
        values ('j', 'default', 't', 'i', now() + interval '20d');
        insert into lockstep.job_answers (job_id, outcome, look_at)
        values ('j', '{"kind": "complete"}', null)
    """)
    age(db)

    lockstep.start()

    reconciler.outlast_grace()
    assert (reconciler.findings(), filled_tables(db)) == ([], set())


@pytest.mark.parametrize(
    ("interval", "since_last", "urgent", "gigabytes"),
    [
        (0.5, 0.5, False, 0.5),
        (0.5, 30, False, 1),  # The last pass was long.
        (0.5, 0.5, True, 1),
        (10, 10, False, 10),
        (24 * 60, 24 * 60, False, 60),
    ],
)
def test_a_pass_covers_its_share_of_a_huge_table(db, interval, since_last, urgent, gigabytes):
    task = {
        "interval": round(interval * MINUTE),
        "since_last": round(since_last * MINUTE),
        "urgent": urgent,
    }

    pages = db.value("select lockstep.pages_to_sweep(%s, %s)", Jsonb(task), 60 * GIGABYTE)

    assert pages == gigabytes * GIGABYTE
