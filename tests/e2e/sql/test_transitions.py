"""Guarded, audited changes of status."""

import uuid

import pytest

from e2e.support.application import function
from e2e.support.outbox import on_both_dialects, refused
from harness.models import Task

AUDIT = "select entity_id, from_status, to_status, version from lockstep.transitions"


def order(db):
    (row,) = db.rows("select status, version from orders")
    return row


def test_a_step_bumps_the_version_and_is_audited(db, orders, sql):
    assert sql.transition("orders", "order-1", "PAID", 0, "by card", "clerk") == "applied"

    assert order(db) == ("PAID", 1)
    assert db.rows(AUDIT) == [("order-1", "NEW", "PAID", 1)]
    rest = "select entity, business_id, reason, actor, job_id, command_id from lockstep.transitions"
    assert db.rows(rest) == [("public.orders", "order-1", "by card", "clerk", None, None)]


@pytest.mark.parametrize("version", [None, 0, 99])
def test_a_repeat_is_already_applied_whatever_the_version(db, orders, sql, version):
    sql.transition("orders", "order-1", "PAID")

    assert sql.transition("orders", "order-1", "PAID", version) == "already_applied"

    assert (order(db), len(db.rows(AUDIT))) == (("PAID", 1), 1)


@pytest.mark.parametrize(
    ("status", "version", "result", "sqlstate"),
    [
        ("PAID", 1, "stale", "LS409"),
        ("SHIPPED", 0, "illegal", "LS422"),
        ("MISSPELT", None, "illegal", "LS422"),
    ],
)
def test_a_bad_step_raises_or_is_reported(db, orders, sql, status, version, result, sqlstate):
    assert refused(sql.transition, "orders", "order-1", status, version).sqlstate == sqlstate
    assert sql.try_transition("orders", "order-1", status, version) == result

    assert (order(db), db.rows(AUDIT)) == (("NEW", 0), [])


@pytest.mark.parametrize("status", ["CANCELLED", None])
def test_no_step_leads_from_a_status_that_is_not_listed(db, orders, sql, status):
    db.execute("update orders set status = %s", status)

    assert sql.try_transition("orders", "order-1", "PAID") == "illegal"


def test_a_missing_row_or_state_machine_raises(db, orders, sql):
    assert refused(sql.try_transition, "orders", "x' or true --", "PAID").sqlstate == "P0002"
    assert "define_transitions" in refused(sql.transition, "effects", 1, "PAID").message_primary


@pytest.mark.parametrize(
    ("key_type", "key", "other"),
    [
        ("varchar(3)", "abc", "abd"),
        ("integer", 7, 8),
        ("bigint", 2**53 + 1, 2**53),
        ("uuid", uuid.UUID(int=0xA), uuid.UUID(int=0xB)),
    ],
    ids=str,
)
def test_keys_of_each_type_with_an_enum_and_odd_names(db, sql, key_type, key, other):
    table = '"My Shop"."Big Orders"'
    db.execute(
        'create schema "My Shop";'
        """create type "My Shop"."Stage" as enum ('new', 'paid', 'sent');"""
        f'create table {table} ("No" {key_type} primary key, "Stage" "My Shop"."Stage", rev bigint)'
    )
    db.execute(f"insert into {table} values (%s, 'new', 4), (%s, 'new', 4)", key, other)
    sql.define_transitions(table, {"new": ["paid"], "paid": ["sent"]}, "No", "Stage", "rev")

    assert sql.transition(table, key, "paid", 4) == "applied"
    assert sql.try_transition(table, str(key), "sent", 5) == "applied"

    rows = db.rows(f'select "No", "Stage"::text, rev from {table} order by rev')
    assert rows == [(other, "new", 4), (key, "sent", 6)]
    assert sorted(db.rows(AUDIT)) == [(str(key), "new", "paid", 5), (str(key), "paid", "sent", 6)]
    assert refused(sql.transition, table, other, "misspelt").sqlstate == "LS422"
    refused(sql.define_transitions, table, {"new": ["misspelt"]}, "No", "Stage", "rev")


def test_a_key_that_is_too_long_is_not_cut_to_fit(db, orders, sql):
    db.execute("alter table orders alter id type varchar(7)")

    assert refused(sql.transition, "orders", "order-12", "PAID").sqlstate == "P0002"


def test_a_key_that_is_not_unique_changes_nothing(db, orders, sql):
    db.execute("alter table orders drop constraint orders_pkey; insert into orders table orders")

    refused(sql.transition, "orders", "order-1", "PAID")

    assert db.column("select status from orders") == ["NEW", "NEW"]


@pytest.mark.parametrize("allowed", [["NEW"], {"NEW": "PAID"}, {"NEW": [1]}, None], ids=str)
def test_a_malformed_state_machine_is_refused(orders, sql, allowed):
    assert refused(sql.define_transitions, "orders", allowed).sqlstate == "22023"


def test_a_missing_column_is_named(orders, sql):
    problem = refused(sql.define_transitions, "orders", {}, status_column="stage")

    assert "stage" in problem.message_primary


def test_a_new_definition_replaces_the_old(orders, sql):
    sql.define_transitions("orders", {"NEW": ["SHIPPED"]})

    assert sql.try_transition("orders", "order-1", "PAID") == "illegal"
    assert sql.try_transition("orders", "order-1", "SHIPPED") == "applied"


@pytest.mark.parametrize(
    ("status", "version", "result"),
    [("PAID", 0, "already_applied"), ("CANCELLED", 0, "stale"), ("CANCELLED", None, "illegal")],
)
def test_the_loser_of_a_race_sees_the_winners_step(
    contend, db, orders, sql, status, version, result
):
    with sql.transaction() as winner:
        winner.transition("orders", "order-1", "PAID", 0)
        loser = contend(sql.try_transition, "orders", "order-1", status, version)

    assert loser.result() == result
    assert db.rows(AUDIT) == [("order-1", "NEW", "PAID", 1)]


@on_both_dialects
def test_a_handlers_step_names_its_job_and_the_next_users_does_not(app, db, orders, proxy, sql):
    handler = function("perform lockstep.transition('orders', 'order-1', 'PAID');")
    work = app.serve(handler, model=lambda job: [Task(job, id="charge")])

    instance = sql.started(work.type, business_id := app.name("cart"))

    work.assert_done_once(1)
    sql.transition("orders", "order-1", "SHIPPED")
    context = "select job_id, instance_id, element, business_id from lockstep.transitions"
    assert db.rows(f"{context} order by version") == [
        (proxy.delivered()[0], instance, "charge", business_id),
        (None, None, None, "order-1"),
    ]


def test_a_handlers_illegal_step_can_become_a_bpmn_error(app, db, orders):
    work = app.serve(
        function("perform lockstep.transition('orders', 'order-1', 'SHIPPED');"),
        on_illegal="bpmn_error:TOO_EARLY",
        model=lambda job: [Task(job, catch={"TOO_EARLY": []})],
    )

    work.run()

    assert app.record("error_code") == "TOO_EARLY"
    assert (order(db), app.effects()) == (("NEW", 0), 0)
