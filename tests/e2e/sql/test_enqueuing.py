"""What the enqueuing functions refuse, what they deduplicate, and that they do not lock."""

import random
from datetime import timedelta

import pytest
from psycopg.types.json import Jsonb

from e2e.support.outbox import refused

MIB = 1024 * 1024
# Each function's required texts, its optional ones, and the name of its JSON argument.
COMMON = ["dedupe_key", "engine", "tenant"]
FUNCTIONS = {
    "start_process": (["process", "business_id"], ["message", *COMMON], "variables"),
    "send_message": (
        ["name", "correlation_key"],
        ["correlation_variable", "business_id", *COMMON],
        "variables",
    ),
    "cancel_process": (["process", "business_id"], COMMON, None),
    "complete_user_task": (["task_id"], ["business_id", *COMMON], "variables"),
    "publish": (["destination", "event_type", "key"], ["business_id", "dedupe_key"], "payload"),
}
WITH_JSON = [name for name, (*_, document) in FUNCTIONS.items() if document]


@pytest.fixture
def enqueue(sql):
    """Calls a function with good arguments, but for those given."""

    def enqueue(name, /, **arguments):
        return getattr(sql, name)(**dict.fromkeys(FUNCTIONS[name][0], "x") | arguments)

    return enqueue


def assert_names(problem, *words):
    assert problem.sqlstate == "22023"
    assert all(word in problem.message_primary for word in words), problem.message_primary


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_text_has_1_to_255_characters(enqueue, sql, name):
    required, optional, _ = FUNCTIONS[name]
    for argument in required + optional:
        for value in ["", "x" * 256] + [None] * (argument in required):
            assert_names(refused(enqueue, name, **{argument: value}), argument, "255")

    assert sql.statuses() == {}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_longest_texts_are_kept_whole(enqueue, sql, name):
    required, optional, _ = FUNCTIONS[name]
    # Four bytes each, and too varied to be compressed into an index entry.
    longest = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 255)))

    event = sql.event(enqueue(name, **dict.fromkeys(required + optional, longest)))

    assert (
        event["key"] == event["business_id"] == (event["engine"] or event["destination"]) == longest
    )


@pytest.mark.parametrize("name", WITH_JSON)
def test_a_document_has_at_most_2_mib(enqueue, sql, name):
    argument = FUNCTIONS[name][2]
    largest = {"a": "é" * (MIB - 5) + "x"}

    assert_names(refused(enqueue, name, **{argument: {"ab": largest["a"]}}), argument, "2 MiB")

    assert sql.event(enqueue(name, **{argument: largest}))["payload"] == largest


@pytest.mark.parametrize("name", [name for name in WITH_JSON if name != "publish"])
def test_variables_are_an_object(enqueue, name):
    for value in ([], "text", 7, None):
        assert_names(refused(enqueue, name, variables=Jsonb(value)), "variables", "object")


def test_a_payload_is_any_json(enqueue, sql):
    for value in ([1], "text", 7, None):
        assert sql.event(enqueue("publish", payload=Jsonb(value)))["payload"] == value


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("send_message", {"ttl": timedelta(0)}),
        ("send_message", {"ttl": timedelta(days=366)}),
        ("start_process", {"version": 0}),
        ("start_process", {"version": 1, "message": "placed"}),
        ("publish", {"not_before": "infinity"}),
    ],
    ids=str,
)
def test_an_option_out_of_range_is_named(enqueue, name, arguments):
    assert_names(refused(enqueue, name, **arguments), *arguments)


def test_a_ttl_is_an_hour_and_counts_from_not_before(db, enqueue):
    enqueue("send_message", not_before="2999-01-01")

    assert db.value("select expires_at - not_before from lockstep.outbox_events") == timedelta(
        hours=1
    )


def test_a_dedupe_key_counts_once_for_each_kind(enqueue, sql):
    first, second = ([enqueue(name, dedupe_key="k") for name in FUNCTIONS] for _ in range(2))

    assert first == second
    assert len(set(first)) == sql.statuses()["pending"] == len(FUNCTIONS)


def test_a_dedupe_key_counts_once_for_each_destination_and_name(enqueue, sql):
    for arguments in ({}, {"destination": "y"}, {"event_type": "y"}, {"key": "y"}):
        enqueue("publish", dedupe_key="k", **arguments)

    assert sql.statuses() == {"pending": 3}


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_a_dedupe_key_goes_to_the_first_transaction_that_commits(contend, db, sql, ending):
    with sql.transaction() as transaction:
        first = transaction.start_process("p", "order-1", dedupe_key="k")
        second = contend(sql.start_process, "p", "order-1", dedupe_key="k")
        getattr(transaction, ending)()

    assert (second.result() == first) == (ending == "commit")
    assert db.column("select id::text from lockstep.outbox_events") == [second.result()]


def test_transactions_that_share_keys_do_not_wait_for_each_other(sql):
    with sql.transaction() as one, sql.transaction() as other:
        for transaction, key in ((one, "a"), (other, "b"), (one, "b"), (other, "a")):
            transaction.connection.execute("set local lock_timeout = '5s'")
            transaction.start_process("p", key)

    assert sql.statuses() == {"pending": 4}


def test_the_locks_of_a_transaction_do_not_grow_with_its_keys(sql):
    with sql.transaction() as transaction:
        execute = transaction.connection.execute
        execute("select lockstep.start_process('p', n::text) from generate_series(1, 2000) n")

        assert (
            execute("select count(*) from pg_locks where pid = pg_backend_pid()").fetchone()[0] < 50
        )
