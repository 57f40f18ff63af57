"""lockstepctl migrate, and how a daemon treats a schema that is not its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.support.application import returning
from harness.waiting import wait_for_value

OBJECTS = """
    select pg_describe_object(classid, objid, 0) from pg_depend
    where refobjid = to_regnamespace('lockstep') order by 1
"""


@pytest.fixture
def blank(blank_db, lockstep):
    lockstep.configure({"database": {"conninfo": blank_db.conninfo}})
    return blank_db


def refusal(lockstep):
    wait_for_value(lambda: lockstep.status()["database"]["state"], "refused")
    assert lockstep.get("/readyz").status == 503
    return lockstep.status()["database"]["detail"]


def test_a_daemon_waits_for_the_migration(blank, app, lockstep):
    blank.execute("create function nothing() returns void language sql as 'select'")
    work = app.add("nothing")
    work.start()
    lockstep.start(ready=False)
    assert "migrate" in refusal(lockstep)

    lockstep.ctl("migrate")

    work.wait_until_finished(1)
    work.assert_nothing_spent()


def test_commands_ask_for_the_migration(blank, lockstep):
    listings = ("jobs", "outbox", "inbox", "findings", "trace 1001")
    repairs = (f"{box} skip --status dead --dry-run" for box in ("outbox", "inbox"))

    for command in (*listings, *repairs):
        assert "run lockstepctl migrate" in lockstep.ctl(*command.split(), expect=1).stderr, command


def test_the_printed_script_changes_nothing_until_it_is_run(blank, db, lockstep):
    script = lockstep.ctl("migrate", "--print").stdout
    assert blank.column(OBJECTS) == []

    blank.execute(script)
    blank.execute(script)

    assert blank.column(OBJECTS) == db.column(OBJECTS) != []
    lockstep.ctl("check")


def test_migrations_at_the_same_time_take_turns(blank, db, lockstep):
    with ThreadPoolExecutor(4) as hosts:
        list(hosts.map(lockstep.ctl, ["migrate"] * 4))

    assert blank.column(OBJECTS) == db.column(OBJECTS)


def test_a_failed_migration_leaves_nothing_behind(blank, lockstep):
    blank.execute("create schema lockstep; create table lockstep.job_failures ()")
    before = blank.column(OBJECTS)

    assert "job_failures" in lockstep.ctl("migrate", expect=1).stderr

    assert blank.column(OBJECTS) == before


def test_migrating_again_under_a_daemon_keeps_records_and_what_users_built(app, db, lockstep):
    work = app.serve(returning("lockstep.complete()"))
    db.execute("create view my_jobs as select job_id from lockstep.processed_jobs")
    work.run()

    lockstep.ctl("migrate")

    work.run()
    assert db.value("select count(*) from my_jobs") == 2
    work.assert_nothing_spent()


@pytest.mark.slow
def test_a_migration_gives_up_rather_than_queue_behind_a_long_transaction(db, lockstep):
    with db.connect() as report, report.transaction():
        report.execute("select from lockstep.processed_jobs")

        assert "lock" in lockstep.ctl("migrate", expect=1).stderr

    lockstep.ctl("migrate")


def test_a_daemon_runs_on_the_next_releases_schema_and_does_not_downgrade_it(app, db, lockstep):
    db.execute("alter table lockstep.job_records add later text")
    version = db.value(
        "update lockstep.installation set schema_version = schema_version + 1"
        " returning schema_version"
    )

    app.serve().run()
    lockstep.ctl("check")
    lockstep.run(lockstep.lockstepctl, "-c", lockstep.config, "migrate")

    assert db.value("select schema_version from lockstep.installation") == version


def test_a_daemon_refuses_a_schema_that_has_left_it_behind(app, db, lockstep):
    db.execute("update lockstep.installation set schema_version = 999, runs_from = 998")
    app.add()

    lockstep.start(ready=False)

    assert "999" in refusal(lockstep)
    assert "999" in lockstep.ctl("check", expect=1).stdout


def test_a_database_of_another_environment_is_refused(app, lockstep, proxy):
    lockstep.configure({"lockstep": {"environment": "production"}})
    lockstep.ctl("migrate")
    work = app.add()
    work.start()
    lockstep.configure({"lockstep": {"environment": "staging"}})

    lockstep.start(ready=False)

    assert "production" in refusal(lockstep)
    assert "production" in lockstep.ctl("check", expect=1).stdout
    assert "production" in lockstep.ctl("migrate", expect=1).stderr
    assert proxy.delivered() == []
    lockstep.configure({"lockstep": {"environment": "production"}})
    lockstep.ctl("reload")
    work.assert_done_once(1)
