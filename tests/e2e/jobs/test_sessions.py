"""Jobs share neither a transaction nor anything that is left on a connection."""

import pytest

from e2e.support.application import function
from harness.proxy import hold
from harness.waiting import wait_until

# What a handler leaves behind, and an expression that is true if the next job meets it.
LEAKS = {
    "role": ("set role clerk", "current_user <> session_user"),
    "setting": ("set search_path = nowhere", "current_setting('search_path') = 'nowhere'"),
    "custom setting": ("set shop.tenant = 'a'", "current_setting('shop.tenant', true) = 'a'"),
    "read-only default": (
        "set default_transaction_read_only = on",
        "current_setting('transaction_read_only')::boolean",
    ),
    "temporary table": ("create temp table scratch ()", "to_regclass('scratch') is not null"),
    "cursor": (
        "execute 'declare kept cursor with hold for select 1'",
        "exists (select from pg_cursors where name = 'kept')",
    ),
    "listener": ("listen news", "exists (select from pg_listening_channels())"),
    "advisory lock": (
        "perform pg_advisory_lock(99)",
        "exists (select from pg_locks where objid = 99 and pid = pg_backend_pid())",
    ),
    "sequence value": ("null", "public.knows_last_attempt()"),
}

KNOWS_LAST_ATTEMPT = """
    create function knows_last_attempt() returns boolean language plpgsql as $$
    begin
        return currval('public.attempts') > 0;
    exception when object_not_in_prerequisite_state then
        return false;
    end $$;
"""


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_nothing_that_a_handler_leaves_reaches_the_next_job(app, db, lockstep, ending):
    db.execute(KNOWS_LAST_ATTEMPT)
    lockstep.configure({"database": {"pool": 1}})
    mess = "".join(f"{statement};" for statement, _ in reversed(LEAKS.values()))
    messy = app.add(function(mess + ("raise 'x';" if ending == "rollback" else "")), retries=1)
    found = ", ".join(f"case when {test} then '{name}' end" for name, (_, test) in LEAKS.items())
    inspect = app.serve(
        "create function inspect(out leaks text, out backend int) language sql"
        f" as $$ select concat_ws(', ', {found}), pg_backend_pid() $$",
        name="inspect",
    )
    clean = inspect.run()

    if ending == "commit":
        messy.run()
    else:
        messy.start()
        assert "P0001" in messy.wait_for_incident().message

    assert inspect.run() == {"leaks": "", "backend": clean["backend"]}


def test_a_handler_that_drops_prepared_statements_costs_the_next_job_nothing(app, lockstep):
    lockstep.configure({"database": {"pool": 1}})
    careless = app.add(function("execute 'deallocate all';"), name="careless", retries=1)
    work = app.serve()
    work.run()

    instance = careless.start()
    wait_until(lambda: careless.incidents() or app.engine.finished(instance), "its end")

    work.run()
    work.assert_nothing_spent()


def test_a_handler_has_the_rights_and_settings_of_the_connecting_role(app, db):
    db.execute(f"alter role {db.user} in database {db.name} set work_mem = '7MB'")
    work = app.serve("""
        create function who(out name text, out memory text)
        language sql as $$ select current_user, current_setting('work_mem') $$
    """)

    assert [work.run(), work.run()] == [{"name": db.user, "memory": "7MB"}] * 2


@pytest.mark.parametrize("group_commit", ["no", "yes"])
def test_a_failing_job_takes_none_of_its_neighbours_along(app, db, lockstep, group_commit):
    lockstep.configure({"database": {"pool": 1}})
    sql = function("perform 1 / divisor;", arguments="divisor int")
    db.execute("alter table effects add transaction xid8 default pg_current_xact_id()")
    work = app.add(sql, group_commit=group_commit)
    for number in range(20):
        work.start({"divisor": number % 4})

    lockstep.start()

    work.wait_until_finished(15)
    work.wait_for_status(held=0)
    assert work.failures() == [0] * 5
    assert db.rows("select count(*), count(distinct transaction) from effects") == [(15, 15)]


def test_no_transaction_is_open_while_the_engine_is_asked(app, db, proxy):
    work = app.serve()
    with proxy.on_request(proxy.complete, hold):
        work.start()
        proxy.wait_for(proxy.complete)

        states = db.column("select state from pg_stat_activity where datname = %s", db.name)
        assert "idle in transaction" not in states
        assert app.effects() == 1
