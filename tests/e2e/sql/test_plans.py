"""What is read does not grow with the tables, even by plans made while they were empty."""

import pytest
from psycopg.types.json import Jsonb

FEW, EVENTS = 4, 2000
ROWS_READ = """
    select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
    where relnamespace = 'lockstep'::regnamespace"""
# An index that is searched by its last column returns few rows, and is still read whole.
PAGES_READ = "select pg_stat_get_xact_blocks_fetched('lockstep.outbox_queue_pkey'::regclass)"
CLAIM = "select to_jsonb(c) from lockstep.outbox_round('[]', null, null, %s) c where id is not null"
FINISH = "select from lockstep.outbox_round(%s, %s::text[]::tid[], %s::bigint[], '[]')"


def deliver(connection, target):
    """As the daemon does it. Returns how many there were."""
    want = {"target": target, "engine": "default", "room": EVENTS, "lease": 60_000, "ahead": 0}
    claims = [claim for (claim,) in connection.execute(CLAIM, [Jsonb([want])])]
    firsts = [claim for claim in claims if claim["address"]]
    results = [
        claim | {"status": "delivered", "final": True} for claim in claims if not claim["address"]
    ]
    addresses, positions = ([claim[name] for claim in firsts] for name in ("address", "position"))
    connection.execute(FINISH, [Jsonb(results), addresses, positions])
    return len(claims)


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("engine:default", "start_process('order', n::text)"),
        ("destination:hooks", "publish('hooks', 'changed', n::text)"),
    ],
)
def test_a_burst_after_a_quiet_time_is_not_read_once_for_each_event(db, sql, target, call):
    enqueue = f"select lockstep.{call} from generate_series(1, %s::integer) n"
    db.execute("vacuum analyze lockstep.outbox_queue, lockstep.outbox_history, lockstep.links")

    with db.connect() as connection:
        db.execute(enqueue, FEW)
        assert deliver(connection, target) == FEW
        db.execute(enqueue, EVENTS)
        with connection.transaction():
            assert deliver(connection, target) == EVENTS
            (rows_read,) = connection.execute(ROWS_READ).fetchone()
            (pages_read,) = connection.execute(PAGES_READ).fetchone()

    assert EVENTS <= rows_read < 20 * EVENTS
    assert EVENTS <= pages_read < 20 * EVENTS
    assert sql.statuses() == {"delivered": FEW + EVENTS}


def test_a_caller_who_joins_does_not_read_the_other_waits(db):
    add = """
        insert into lockstep.waits (command_id, command, mode)
        select gen_random_uuid(), 'submit', 'end' from generate_series(1, %s::integer)
        returning token::text"""
    follow = "select * from lockstep.follow_waits(%s, 0)"
    db.execute("vacuum analyze lockstep.waits")

    with db.connect() as connection:
        connection.execute("set plan_cache_mode = force_generic_plan")
        connection.execute(follow, [Jsonb({db.value(add, 1): 60_000})])
        token, *_ = db.column(add, EVENTS)
        with connection.transaction():
            (wait,), _ = connection.execute(follow, [Jsonb({token: 60_000})])
            (rows_read,) = connection.execute(ROWS_READ).fetchone()

    assert (wait["token"], wait["state"]) == (token, "pending")
    assert 0 < rows_read < 20


def test_no_function_is_kept_from_being_inlined_by_a_false_claim_to_be_immutable(db):
    """It would be planned anew at each call. One with a subquery is never inlined."""
    functions = db.rows("""
        select proname, array(select format_type(type, null) from unnest(proargtypes) as type)
        from pg_proc p join pg_language l on l.oid = prolang
        where pronamespace = 'lockstep'::regnamespace and lanname = 'sql' and provolatile = 'i'
            and not proretset and prosrc !~ '[(]select'""")

    def is_called(name, types):
        columns = {f"a{place}": kind for place, kind in enumerate(types)}
        row = ", ".join(f"null::{kind} as {column}" for column, kind in columns.items())
        query = f"select lockstep.{name}({', '.join(columns)}) from (select {row} offset 0) as one"
        return f"lockstep.{name}(" in " ".join(db.column(f"explain verbose {query}"))

    assert functions
    assert [name for name, types in functions if is_called(name, types)] == []
