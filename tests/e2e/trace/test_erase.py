"""lockstepctl erase. Every table of the schema is searched for what should be gone."""

import json
from concurrent.futures import ThreadPoolExecutor

from e2e.support.application import function, returning
from e2e.support.connectors import completed
from e2e.support.inbox import handler
from e2e.support.outbox import on_both_dialects
from e2e.support.receiver import Receiver
from harness.models import Task
from harness.proxy import answer
from harness.waiting import wait_for_value, wait_until

SECRET = "ada-lovelace"
SUBMIT = """
    create function submit(p_process text, p_order text, p_name text) returns jsonb
    language sql as $$
        insert into orders values (p_order, 'NEW');
        select lockstep.transition('orders', p_order, 'PAID', reason => p_name);
        select lockstep.start_process(p_process, p_order, jsonb_build_object('name', p_name),
            dedupe_key => p_order);
        select jsonb_build_object('welcome', p_name);
    $$
"""
GREET = function(
    """
    if job.retries = 3 then
        raise 'cannot greet %', p_name using detail = p_name;
    end if;
    return jsonb_build_object('greeting', p_name);
    """,
    name="greet",
    arguments="p_name text",
    returns="jsonb",
)
CHECK = f"""
    create function odd_orders() returns table (business_id text, detail text) language sql
    as $$ select id, '{SECRET}' from public.orders where status = 'PAID' $$
"""
FINISH = "select lockstep.outbox_finish(ctid, 'delivered', null) from lockstep.outbox_queue"


def tables_with(db, text):
    tables = db.column("select tablename from pg_tables where schemaname = 'lockstep'")
    query = "select exists (select from lockstep.{} t where t::text like any (%s))"
    patterns = [f"%{text}%", f"%{text.encode().hex()}%"]
    return {table for table in tables if db.value(query.format(table), patterns)}


def counts(rows, column):
    return {row["what"]: row[column] for row in rows if row[column]}


@on_both_dialects
def test_nothing_is_left_and_duplicates_stay_duplicates(app, order, operator, inbox, outbox):
    db, lockstep = app.db, app.lockstep
    later = app.add(returning("lockstep.defer(interval '1h')", name="later"), variables="name")
    work = app.add(GREET, name="greet", model=lambda job: [Task(job), Task(later.type)])
    inbox.add_command(SUBMIT, business_id="/order", wait="end", wait_for="1s")
    inbox.add_source(
        handler("return lockstep.ignore(event.body->>'name');", returns="lockstep.outcome")
    )
    db.execute(CHECK)
    lockstep.configure({"check odd": {"sql": "odd_orders"}})
    lockstep.start()
    request = {"process": work.type, "order": order, "name": SECRET}
    inbox.command(request, {"Prefer": "wait=0"}, key="once")
    inbox.wait_for(inbox.store("callback", order, name=SECRET), "ignored")
    inbox.wait_for(inbox.store("bystander", f"{order}-other", name="grace-hopper"), "ignored")
    (job,) = wait_until(
        lambda: db.column("select job_id from lockstep.deferred_jobs"), "a deferral"
    )
    wait_until(lambda: lockstep.ctl_json("reconcile")["findings"], "a finding")
    db.execute("update orders set status = 'DONE'")
    assert tables_with(db, SECRET) >= {"deferrals"}
    outcome = "lockstep.complete(jsonb_build_object('name', %s::text))"
    db.execute(f"select lockstep.resolve_job(%s, {outcome})", job, SECRET)
    answers = "select count(*) from lockstep.processed_jobs where engine_answer = 'accepted'"
    wait_for_value(lambda: db.value(answers), 2)
    with outbox.transaction() as own:
        own.begin_job("own", order)
        own.finish_job("own", {"name": SECRET})
    lockstep.ctl("reconcile")
    holders = tables_with(db, SECRET)
    assert holders >= {
        *("job_records", "failure_records", "job_answers", "outbox_history", "inbox_records"),
        *("command_records", "waits", "transition_records", "finding_records", "job_claims"),
    }

    lockstep.ctl("erase", order, "--dry-run")
    assert tables_with(db, SECRET) == holders
    assert counts(operator.repair("erase", order), "kept") == {}

    assert tables_with(db, SECRET) == set()
    assert tables_with(db, "grace-hopper") == {"inbox_records"}
    assert operator.actions() == [("erase", order, order)]
    assert ("repair", "done") in operator.trace(order).entries
    attempts = app.attempts()
    assert outbox.begin_job("own", order) == {}
    assert inbox.post({"id": "callback", "order": order}).status == 200
    assert inbox.command(request, key="once").status == 422
    outbox.start_process(work.type, order, dedupe_key=order)
    assert (outbox.statuses(), app.attempts()) == ({"delivered": 1}, attempts)


def test_a_dispatched_job_its_results_and_their_dead_letters(app, order, operator, inbox, outbox):
    work = app.add()
    work.configure(sql=None, dispatch="workers", variables="name")
    inbox.add_source(None, results="yes", business_id=None, dead_letter="workers")
    with Receiver() as workers:
        app.lockstep.configure({"destination workers": {"type": "http", "url": workers.url}})
        app.lockstep.start()
        instance = outbox.started(work.type, order, {"name": SECRET})
        job = json.loads(wait_until(lambda: workers.requests, "the job")[0].body)

        assert operator.trace(job["taskId"]).kinds[-1] in ("deferred_job", "pending_event")
        assert "deferred jobs" in counts(operator.repair("erase", order, expect=1), "kept")
        assert "deferrals" in tables_with(app.db, SECRET)

        for event, status in (("result", "processed"), ("again", "ignored")):
            inbox.wait_for(inbox.store(event, **completed(job, greeting=SECRET)), status)
        assert work.result(instance)["greeting"] == SECRET
        outbox.wait_for_all(delivered=3)
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    assert operator.trace("again").kinds == ["duplicate_callback", "finished"]

    operator.repair("erase", order)

    assert tables_with(app.db, SECRET) == set()


def test_unfinished_work_keeps_what_it_needs(app, orders, order, operator, inbox, outbox, engine):
    work = app.add(returning(f"""lockstep.complete('{{"name": "{SECRET}"}}')""", name="work"))
    inbox.add_source(handler("raise check_violation;"))
    app.lockstep.start()
    with app.proxy.on_request(app.proxy.complete, answer(400, {"message": "no"}), times=None):
        instance = orders.place(work.type, order)
        job = work.wait_for_incident().job
    operator.repair("jobs", "amend", job, '{"more": 1}')
    event = outbox.start_process("undeployed", order, {"name": SECRET})
    outbox.wait_for(event, "dead")
    inbox.wait_for(inbox.store("callback", order, name=SECRET), "dead")

    kept = counts(operator.repair("erase", order, expect=1), "kept")

    assert kept == {"jobs": 1, "outbox events": 1, "inbox events": 1}
    assert tables_with(app.db, SECRET) == {"job_records", "outbox_queue", "inbox_records"}
    operator.repair("jobs", "retry", job)
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    assert engine.variables(instance)["name"] == SECRET
    operator.repair("outbox", "skip", event)
    operator.repair("inbox", "skip", "callback")
    operator.repair("erase", order)
    assert tables_with(app.db, SECRET) == set()


def test_an_erased_message_is_not_sent_again_empty(app, order, operator, outbox, paid):
    app.lockstep.start()
    message = outbox.send_message(paid, order, {"name": SECRET}, "1 second")
    outbox.wait_for(message, "expired")
    operator.repair("erase", order)

    (event,) = operator.repair("outbox", "retry", message, expect=1)

    assert event["result"] == "its payload was erased"
    assert "nothing is stored" in app.lockstep.ctl("erase", "nobody", "--dry-run", expect=1).stderr


def test_a_business_id_that_is_also_an_instance_id_is_spared(app, operator):
    app.db.execute(
        """
        insert into lockstep.links (event_id, position, engine, process, business_id, instance_id)
        values (gen_random_uuid(), 0, 'default', 'process', '1001', '1002');
        insert into lockstep.job_records (job_id, engine, job_type, instance_id, business_id,
            outcome, variables, engine_answer)
        values ('1', 'default', 'work', '1002', null, 'complete', '{"of": 1001}', 'accepted'),
            ('2', 'default', 'work', '1003', '1002', 'complete', '{"of": 1002}', 'accepted')
        """
    )

    operator.repair("erase", "1001")

    left = app.db.column("select variables from lockstep.processed_jobs order by job_id")
    assert left == [None, {"of": 1002}]


def test_the_failures_and_dead_letter_of_an_event_with_only_a_correlation_key(app, operator):
    app.db.execute(
        f"""
        insert into lockstep.inbox_records
            (source, event_id, correlation_key, status, forward, body)
        values ('shop', 'e1', '1001', 'skipped', '{{"dead_letter": "letters"}}', '{SECRET}');
        select lockstep.record_failure('inbox', 'e1', 'shop', null, 'P0001', '{SECRET}', '', '', 0);
        select lockstep.dead_letter('shop', 'e1', 'its handler failed')
        """
    )
    assert counts(operator.repair("erase", "1001", expect=1), "kept") == {"outbox events": 1}
    app.db.execute(FINISH)

    operator.repair("erase", "1001")

    assert tables_with(app.db, SECRET) == set()


def test_an_event_that_is_revived_during_the_erasure_counts_as_kept(db, operator, outbox, paid):
    message = outbox.send_message(paid, "1001", {"name": SECRET})
    db.execute(FINISH.replace("delivered", "expired"))
    blocked = "select count(*) from pg_stat_activity where %s = any (pg_blocking_pids(pid))"

    with ThreadPoolExecutor() as background, outbox.transaction() as retry:
        retry.outbox_revive(message)
        erasure = background.submit(operator.repair, "erase", "1001", expect=1)
        wait_until(lambda: db.value(blocked, retry.connection.info.backend_pid), "the erasure")

    assert counts(erasure.result(), "kept") == {"outbox events": 1}


def test_an_erasure_does_not_need_the_outbox_to_pause(db, operator, outbox, paid):
    outbox.send_message(paid, "1001", {"name": SECRET})
    db.execute(FINISH)

    with outbox.transaction() as round:
        round.outbox_lock()
        operator.repair("erase", "1001")

    assert tables_with(db, SECRET) == set()
