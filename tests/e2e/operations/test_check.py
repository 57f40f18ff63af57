"""lockstepctl check finds what would fail at the first job."""

from dataclasses import replace

import pytest

from harness.processes import free_port
from harness.proxy import answer, anything, drop


def findings(lockstep, result="problem", expect=1):
    checks = lockstep.ctl_json("check", expect=expect)
    return "\n".join(f"{c['subject']}: {c['detail']}" for c in checks if c["result"] == result)


def test_a_sound_setup_passes_without_taking_a_job(app, lockstep, proxy):
    work = app.add()
    work.start()

    report = lockstep.ctl("check").stdout

    assert work.type in report
    assert {line.split()[0] for line in report.splitlines()} <= {"ok", "warning"}
    assert proxy.delivered() == []
    assert app.attempts() == 0


def test_a_database_that_was_never_migrated(blank_db, app, lockstep):
    lockstep.configure({"database": {"conninfo": blank_db.conninfo}})

    assert "migrate" in findings(lockstep)


def test_every_missing_function_is_named(app, lockstep):
    app.add("absent_one", name="one")
    app.add("nowhere.absent_two", name="two")

    problems = findings(lockstep)

    assert "absent_one" in problems
    assert "absent_two" in problems


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("sql", "delete from orders where order_id = order_id"),
        ("sql", "delete from orders o where o.order_id = order_id"),
        ("plpgsql", "begin delete from orders where order_id = order_id; end"),
    ],
)
def test_an_argument_named_like_the_column_it_is_compared_with(app, lockstep, language, body):
    app.add(f"""
        create table orders (order_id text);
        create function forget(order_id text) returns void language {language} as $$ {body} $$
    """)

    assert "order_id" in findings(lockstep)


def test_a_qualified_argument_is_no_problem(app, lockstep):
    app.add("""
        create table orders (order_id text);
        create function forget(order_id text) returns void language sql
        as $$ delete from orders o where o.order_id = forget.order_id $$
    """)

    assert findings(lockstep, expect=0) == ""


def test_a_pool_beyond_max_connections(app, lockstep):
    lockstep.configure({"database": {"pool": 999}})

    assert "max_connections" in findings(lockstep)


def test_a_database_that_is_away_does_not_hide_the_engines_state(app, db, lockstep, proxy):
    lockstep.configure({"database": {"conninfo": replace(db, port=free_port()).conninfo}})
    proxy.on_request(anything, drop, times=None)

    problems = findings(lockstep)

    assert "database" in problems
    assert "engine" in problems


def test_an_engine_that_refuses_us(app, lockstep, proxy):
    proxy.on_request(anything, answer(403), times=None)

    assert "403" in findings(lockstep)


def test_a_url_that_misses_the_rest_api(app, lockstep, proxy):
    lockstep.configure({"engine": {"url": proxy.url.removesuffix("/engine-rest")}})

    assert "404" in findings(lockstep)
