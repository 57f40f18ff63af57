"""begin_command and finish_command let a command take effect once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.support.outbox import refused

REQUEST = {"sku": "a", "count": 2}


def begin(sql, request=REQUEST, *, kind="submit", key="key-1"):
    return sql.begin_command(kind, key, "order-1", request)


def submit(sql, response):
    """What an application does. Returns what it would answer."""
    with sql.transaction() as transaction:
        if (stored := begin(transaction)) is not None:
            return stored
        transaction.start_process("fulfil", "order-1")
        transaction.finish_command("submit", "key-1", response)
        return response


def test_a_repeat_gets_the_first_response_and_does_nothing(db, sql):
    assert [submit(sql, {"n": n}) for n in range(3)] == [{"n": 0}] * 3

    assert sql.statuses() == {"pending": 1}
    columns = "type, idempotency_key, business_id, request, response, replays"
    assert db.rows(f"select {columns} from lockstep.commands") == [
        ("submit", "key-1", "order-1", REQUEST, {"n": 0}, 2)
    ]


def test_repeats_at_the_same_time_agree(sql):
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda n: submit(sql, {"n": n}), range(16))

    assert others == [first] * 15
    assert sql.statuses() == {"pending": 1}


@pytest.mark.parametrize(("ending", "winner"), [("commit", "first"), ("rollback", "second")])
def test_a_repeat_waits_for_the_first_to_end(contend, sql, ending, winner):
    with sql.transaction() as first:
        assert begin(first) is None
        second = contend(submit, sql, {"by": "second"})
        first.finish_command("submit", "key-1", {"by": "first"})
        getattr(first, ending)()

    assert second.result() == {"by": winner}


def test_a_key_is_bound_to_its_request_and_scoped_to_its_type(sql):
    submit(sql, {"n": 0})

    assert refused(begin, sql, REQUEST | {"count": 3}).sqlstate == "LS423"
    assert begin(sql, dict(reversed(REQUEST.items()))) == {"n": 0}
    assert begin(sql, kind="refund") is None


def test_a_command_without_a_response_is_still_a_repeat(db):
    call = "select lockstep.begin_command('submit', 'key-1')::text"

    assert [db.value(call), db.value(call)] == [None, "null"]


def test_only_an_open_command_can_be_finished(sql):
    refused(sql.finish_command, "submit", "key-1", {"n": 1})
    submit(sql, {"n": 0})

    refused(sql.finish_command, "submit", "key-1", {"n": 1})

    assert begin(sql) == {"n": 0}


def test_only_the_steps_within_a_command_name_it(db, orders, sql):
    with sql.transaction() as transaction:
        begin(transaction)
        transaction.transition("orders", "order-1", "PAID")
        transaction.finish_command("submit", "key-1")
        transaction.transition("orders", "order-1", "SHIPPED")

    named = db.column("select command_id from lockstep.transitions order by version")
    assert named == [db.value("select id from lockstep.commands"), None]


def test_an_unfinished_command_does_not_reach_the_sessions_next_transaction(db, orders, sql):
    with sql.transaction() as session:
        begin(session)
        session.commit()
        session.transition("orders", "order-1", "PAID")

    assert db.column("select command_id from lockstep.transitions") == [None]
