"""A function's arguments are the job's variables, and its results are the outcome's."""

import pytest

from e2e.support.application import CONTEXT, function
from harness.models import Task
from harness.waiting import wait_for_value

GREET = """
    create function greet(p_first_name text, last_name text, out p_full_name text)
    language sql as $$ select p_first_name || ' ' || last_name $$
"""


def test_snake_case_names_stand_for_camel_case_variables(app):
    result = app.serve(GREET).run({"firstName": "Zoë", "lastName": "O'Neil"})

    assert result == {"firstName": "Zoë", "lastName": "O'Neil", "fullName": "Zoë O'Neil"}


def test_exact_case_takes_names_as_they_are(app):
    work = app.serve(GREET, variable_case="exact")

    result = work.run({"p_first_name": "A", "last_name": "B", "firstName": "wrong"})

    assert result["p_full_name"] == "A B"


def test_only_named_variables_are_fetched_and_none_is_echoed(app, proxy):
    app.serve(GREET).run({"firstName": "A", "lastName": "B", "cardNumber": "4111"})

    (fetch,) = proxy.seen(proxy.delivery)
    (completion,) = proxy.seen(proxy.complete)
    requested = proxy.wire.requested_variables(fetch)
    assert requested - {"lockstepEventId", "lockstepTraceparent"} == {"firstName", "lastName"}
    assert proxy.wire.sent_variables(completion) == {"fullName"}


def test_a_function_without_arguments_receives_no_variables(app, proxy):
    work = app.serve("create function nothing() returns void language sql as 'select'")

    assert work.run({"cardNumber": "4111"}) == {"cardNumber": "4111"}
    assert b"cardNumber" not in proxy.seen(proxy.delivery)[0].reply.body


def test_a_missing_variable_is_an_incident_that_names_it(app, engine):
    work = app.serve(GREET)
    instance = work.start({"firstName": "A"})

    incident = work.wait_for_incident()
    assert "lastName" in incident.message
    assert work.failures() == [0]

    engine.set_variables(instance, {"lastName": "B"})
    engine.set_retries(incident.job, 1)
    assert work.result(instance)["fullName"] == "A B"


def test_defaults_stand_in_for_missing_variables_but_not_for_null_ones(app):
    work = app.serve("""
        create function label(a text default 'a', b text default 'b', c text default 'c',
                              out label text)
        language sql as $$ select concat(a, b, c) $$
    """)

    assert work.run()["label"] == "abc"
    assert work.run({"b": "X"})["label"] == "aXc"
    assert work.run({"a": "X", "c": "Y"})["label"] == "XbY"
    assert work.run({"b": None})["label"] == "ac"


def test_variables_are_cast_to_the_argument_types(app):
    work = app.serve("""
        create type colour as enum ('red', 'green');
        create domain quantity as integer check (value > 0);
        create function describe(id uuid, due date, paint colour, amount quantity, code text,
                                 span interval, out description text)
        language sql as $$ select concat_ws('|', id, due + 1, paint, amount + 1, code, span) $$
    """)
    identifier = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    variables = {"due": "2024-02-28", "paint": "green", "amount": "41", "code": 7, "span": "PT2H"}

    result = work.run({"id": identifier.upper(), **variables})

    assert result["description"] == f"{identifier}|2024-02-29|green|42|7|02:00:00"


def test_json_binds_to_arrays_and_composites(app):
    work = app.serve("""
        create type item as (sku text, amount integer);
        create function summarise(tags text[], first item, lines item[], out summary text)
        language sql as $$
            select concat_ws('|', tags[2], cardinality(tags), first.sku,
                             (select sum(amount) from unnest(lines)))
        $$
    """)
    lines = [{"sku": "a", "amount": 2}, {"sku": "b", "amount": 3}]

    result = work.run({"tags": ["x", 'y,"{z}', None], "first": lines[0], "lines": lines})

    assert result["summary"] == 'y,"{z}|3|a|5'


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        pytest.param(
            "create function f(out is_valid boolean, out p_line_count int)"
            " language sql as 'select true, 3'",
            {"isValid": True, "lineCount": 3},
            id="out arguments",
        ),
        pytest.param(
            "create type verdict as (is_valid boolean, line_count int);"
            "create function f() returns verdict language sql as 'select true, 3'",
            {"isValid": True, "lineCount": 3},
            id="composite",
        ),
        pytest.param(
            "create function f() returns jsonb language sql"
            """ as $$ select '{"is_valid": true, "Nested": {"a_b": [1]}}'::jsonb $$""",
            {"is_valid": True, "Nested": {"a_b": [1]}},
            id="jsonb keys stay as they are",
        ),
        pytest.param(
            "create function f() returns jsonb language sql as 'select null::jsonb'",
            {},
            id="null jsonb",
        ),
        pytest.param(
            'create schema "Odd Shop";'
            'create function "Odd Shop"."Check.It"(out "Yes" boolean) language sql'
            " as 'select true'",
            {"Yes": True},
            id="quoted names",
        ),
    ],
)
def test_results_become_variables(app, sql, expected):
    assert app.serve(sql).run() == expected


def test_an_inout_argument_updates_its_variable(app):
    work = app.serve("create function bump(inout p_tries int) language sql as 'select p_tries + 1'")

    assert work.run({"tries": 1}) == {"tries": 2}


def test_a_function_with_several_results_runs_once(app):
    work = app.serve(function("", arguments="out a int, out b int, out c int", returns=""))

    work.run()

    assert app.attempts() == 1


def test_the_context_describes_the_job(app, proxy):
    work = app.serve(
        CONTEXT,
        retries=5,
        business_id="orderId",
        model=lambda job: [Task(job, id="check", headers={"mode": "strict"})],
    )
    instance = work.start({"orderId": "order-1"})

    seen = work.result(instance)["seen"]

    expected = {
        "job_id": proxy.delivered()[0],
        "instance_id": instance,
        "process": work.type,
        "element": "check",
        "business_id": "order-1",
        "headers": {"mode": "strict"},
        "retries": 5,
        "variables": {},
    }
    assert {key: seen[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("a, c, absent", {"a": 1, "c": [3]}), ("*", {"a": 1, "b": "2", "c": [3]})],
)
def test_the_variables_setting_fills_the_context(app, setting, expected):
    result = app.serve(CONTEXT, variables=setting).run({"a": 1, "b": "2", "c": [3]})

    assert result["seen"]["variables"] == expected


def test_the_business_id_can_come_from_a_variable(app, db):
    app.serve(business_id="orderId").run({"orderId": 1042})

    assert db.value("select business_id from effects") == "1042"
    assert app.record("business_id") == "1042"


UNUSABLE = {
    "procedure": "create procedure odd(a int) language sql as 'select'",
    "set": "create function odd(a int) returns setof jsonb language sql as 'select to_jsonb(a)'",
    "strict": "create function odd(a int) returns void strict language sql as 'select'",
    "overloaded": "create function odd(a int) returns void language sql as 'select';"
    "create function odd(a text) returns void language sql as 'select'",
    "name": "create function odd(int) returns void language sql as 'select'",
}


@pytest.mark.parametrize("reason", UNUSABLE)
def test_an_unusable_function_is_refused_with_the_reason(app, lockstep, reason):
    unusable = app.add(UNUSABLE[reason], name="odd")
    unusable.start({"a": 1})

    app.serve().run()

    assert unusable.status()["state"] == "blocked"
    assert reason in unusable.status()["detail"].lower()
    assert [job.locked for job in unusable.jobs()] == [False]
    assert reason in lockstep.ctl("check", expect=1).stdout.lower()
    unusable.assert_nothing_spent()


def test_jobs_wait_for_a_function_that_does_not_exist_yet(app, db):
    work = app.serve("handler")
    work.start()
    work.wait_for_status(state="blocked")
    assert "handler" in work.status()["detail"]

    db.execute(function(""))

    work.assert_done_once(1)
    assert work.status()["state"] == "active"


def test_a_replaced_body_is_used_at_once(app, db):
    version = "create or replace function edition(out v int) language sql as 'select {}'"
    work = app.serve(version.format(1))
    assert work.run() == {"v": 1}

    db.execute(version.format(2))

    assert work.run() == {"v": 2}


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        pytest.param(
            "(a int, out r text, out s int) as $$ select 'new', a $$", "new", id="results"
        ),
        pytest.param("(a int, b int, out r int) as 'select a + b'", 3, id="another argument"),
        pytest.param("(b int, out r int) as 'select b'", 2, id="renamed argument"),
    ],
)
def test_a_replaced_signature_is_read_again(app, db, lockstep, signature, expected):
    lockstep.configure({"database": {"pool": 1}})
    work = app.serve("create function f(a int, out r int) language sql as 'select a'")
    assert work.run({"a": 1, "b": 2})["r"] == 1

    db.execute(f"drop function f; create function f{signature} language sql")

    assert work.run({"a": 1, "b": 2})["r"] == expected
    work.assert_nothing_spent()


@pytest.mark.slow
def test_a_dropped_function_costs_nothing_until_it_is_back(app, db):
    work = app.serve(function(""))
    work.run()

    db.execute("drop function handler")
    work.start()
    wait_for_value(lambda: work.status()["state"], "blocked")
    db.execute(function(""))

    work.assert_done_once(2)


def test_a_single_out_argument_of_a_composite_type_is_one_variable(app):
    work = app.serve(
        "create type address as (street text, city text);"
        "create function locate(out address address) language sql as $$ select 'High', 'York' $$"
    )

    assert work.run() == {"address": {"street": "High", "city": "York"}}
