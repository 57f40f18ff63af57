"""No value changes between the engine and SQL."""

from datetime import UTC, datetime

import pytest

from e2e.support.application import function

ECHOES = {
    "text": [
        "",
        " padded ",
        "null",
        "naïve 🙂 \"quoted\" 'too' \\ \n\t",
        "'); drop table effects; --",
    ],
    "boolean": [True, False, None],
    "integer": [0, -(2**31), 2**31 - 1],
    "bigint": [2**53 + 1, -(2**63), 2**63 - 1],
    "float8": [0.1, 1 / 3, -1.7976931348623157e308, 5e-324],
    "jsonb": [{"a": [1, 2.5, None, {"b": "ü"}]}, [], {"long": 2**63 - 1}],
}


@pytest.mark.parametrize("sql_type", ECHOES)
def test_values_come_back_unchanged(app, sql_type):
    work = app.serve(f"create function echo(given {sql_type}, out back {sql_type}) return given")

    instances = [work.start({"given": value}) for value in ECHOES[sql_type]]

    assert [work.result(instance)["back"] for instance in instances] == ECHOES[sql_type]


def test_a_numeric_is_a_number_only_where_that_is_exact(app):
    expected = {
        "42": 42,
        "9007199254740993": 9007199254740993,
        "19.99": 19.99,
        "-0.5": -0.5,
        "0.12345678901234567890123": "0.12345678901234567890123",
        "123456789012345678901234567890": "123456789012345678901234567890",
        "NaN": "NaN",
    }
    work = app.serve(
        "create function parse(digits text, out n numeric) language sql as 'select digits::numeric'"
    )

    instances = {digits: work.start({"digits": digits}) for digits in expected}

    assert {digits: work.result(each)["n"] for digits, each in instances.items()} == expected


def test_a_fraction_reaches_a_numeric_with_its_digits(app):
    work = app.serve("create function show(n numeric, out digits text) language sql as 'select n'")

    assert work.run({"n": 19.99})["digits"] == "19.99"


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_an_instant_is_kept_to_the_millisecond_in_any_zone(app, db, lockstep, zone):
    lockstep.environment["TZ"] = zone
    db.execute(f"alter database {db.name} set timezone = '{zone}'")
    db.execute(f"alter database {db.name} set datestyle = 'SQL, DMY'")
    work = app.serve("""
        create function moments(out fine timestamptz, out coarse timestamptz) language sql as $$
            select timestamptz '2024-03-01 00:00:00.123456Z', timestamptz '2024-03-01 00:00:00.5Z'
        $$
    """)

    result = work.run()

    fine, coarse = (datetime.fromisoformat(result[name]) for name in ("fine", "coarse"))
    assert abs(fine - datetime(2024, 3, 1, 0, 0, 0, 123456, UTC)).total_seconds() < 0.001
    assert coarse == datetime(2024, 3, 1, 0, 0, 0, 500000, UTC)


def test_a_large_document_passes_both_ways(app):
    work = app.serve(
        "create function echo(given jsonb, out back jsonb) language sql as 'select given'"
    )
    document = {"lines": ["é" * 100] * 5000}

    assert work.run({"given": document})["back"] == document


@pytest.mark.parametrize(
    ("sql_type", "good", "bad"),
    [
        pytest.param("text", "a", "a\0b", id="NUL in text"),
        pytest.param("jsonb", {"a": "b"}, {"a": "\0"}, id="NUL in a document"),
        pytest.param("integer", 1, "one", id="not a number"),
        pytest.param("integer", 1, 2**40, id="out of range"),
        pytest.param("integer", 1, 1.5, id="would be rounded"),
    ],
)
def test_a_value_that_does_not_fit_fails_its_own_job_at_once(app, sql_type, good, bad):
    work = app.add(function("", arguments=f"given {sql_type}"))
    instances = [work.start({"given": value}) for value in (good, bad, good)]

    app.lockstep.start()

    assert work.wait_for_incident().instance == instances[1]
    work.wait_until_finished(2)
    assert work.failures() == [0]
    assert app.effects() == 2
