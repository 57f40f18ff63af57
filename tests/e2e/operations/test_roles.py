"""The daemon under a role of its own, which owns nothing."""

from dataclasses import replace

import psycopg
import pytest

from e2e.support.application import function
from harness.waiting import wait_for_value


@pytest.fixture
def worker(admin, db, lockstep, unique):
    admin.execute(f"create role {unique} login")
    db.execute(f"grant all on effects, attempts to {unique}")
    worker = replace(db, user=unique)
    lockstep.configure({"database": {"conninfo": worker.conninfo}})
    return worker


def test_jobs_wait_until_the_role_is_granted_what_it_needs(app, db, lockstep, worker):
    work = app.add(function("assert attempt > 1;"))
    work.start()
    assert "grant_worker" in lockstep.ctl("check", expect=1).stdout
    lockstep.start(ready=False)
    wait_for_value(lambda: lockstep.status()["database"]["state"], "refused")

    db.execute("select lockstep.grant_worker(%s)", worker.user)

    work.wait_until_finished(1)
    assert work.failures() == [2]
    wait_for_value(lambda: app.record("engine_answer"), "accepted")
    lockstep.ctl("check")
    assert len(lockstep.ctl_json("jobs", "--failed")) == 1


def test_a_handler_does_not_borrow_the_rights_of_the_schemas_owner(app, db, worker):
    db.execute("select lockstep.grant_worker(%s)", worker.user)
    work = app.serve("create table salaries ();" + function("perform from salaries;"), retries=1)
    work.start()

    assert "42501" in work.wait_for_incident().message


def test_a_function_that_the_role_may_not_call_blocks_its_jobs(app, db, lockstep, worker):
    db.execute("select lockstep.grant_worker(%s)", worker.user)
    db.execute("revoke execute on function take_effect from public")
    work = app.serve()
    work.start()
    work.wait_for_status(state="blocked")
    assert "take_effect" in lockstep.ctl("check", expect=1).stdout

    db.execute(f"grant execute on function take_effect to {worker.user}")

    work.assert_done_once(1)


@pytest.mark.parametrize(
    "statement",
    [
        "select from lockstep.processed_jobs",
        "select from lockstep.job_failures",
        "select lockstep.grant_worker(current_user::text)",
    ],
)
def test_other_roles_have_no_access(worker, statement):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        worker.execute(statement)


def test_the_role_may_erase_from_the_audit_but_not_rewrite_it(db, lockstep, worker):
    db.execute("select lockstep.grant_worker(%s)", worker.user)
    db.execute("""
        select lockstep.audit('jobs amend', 'job', '1001', 'ada', 'a typo', '{"name": "Bob"}');
        insert into lockstep.transition_records (entity, entity_id, business_id, to_status, reason)
        values ('orders', '1001', '1001', 'PAID', 'Bob paid')""")

    for change in (
        "operator_actions set operator = 'eve'",
        "operator_actions set reason = 'none'",
        "operator_actions set acted_at = now()",
        "transition_records set to_status = 'NEW'",
        "transition_records set actor = 'eve'",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            worker.execute(f"update lockstep.{change}")
    erased = lockstep.ctl_json("erase", "1001", "--reason", "asked to")
    assert {row["what"] for row in erased} == {"repairs", "transition reasons"}

    lockstep.configure({"reconciler": {"retention": "1d", "audit_retention": "30d"}})
    db.execute("update lockstep.operator_actions set acted_at = now() - interval '31d'")
    lockstep.start()
    lockstep.ctl("reconcile")
    assert db.value("select count(*) from lockstep.operator_actions") == 0


@pytest.fixture
def namesake(admin, lockstep, unique):
    """A blank database of the role that is named like the schema, as the service's is."""
    admin.execute("create role lockstep login")
    db = admin.create_database(f"{unique}_namesake", "lockstep")
    lockstep.configure({"database": {"conninfo": db.conninfo}})
    yield db
    admin.execute(f"drop database {db.name} with (force)")
    admin.execute("drop role lockstep")


def test_the_handlers_of_a_role_named_lockstep_find_their_own_tables(app, lockstep, namesake):
    namesake.execute("""
        create table commands as select 'ours' as owner;
        create function whose(out owner text) language sql as 'select owner from commands'""")
    work = app.add("whose")
    lockstep.ctl("migrate")
    lockstep.start()
    assert work.run() == {"owner": "ours"}
    lockstep.stop()

    namesake.execute("alter role lockstep reset search_path")

    assert "alter role lockstep set search_path" in lockstep.ctl("check", expect=1).stdout
    lockstep.start(ready=False)
    wait_for_value(lambda: lockstep.status()["database"]["state"], "refused")


@pytest.mark.parametrize("setting", ["password", "password_file"])
def test_a_password_keeps_its_odd_characters(app, admin, db, lockstep, worker, setting):
    password = "a b;c #d 'e\\ é"
    admin.execute(f"alter role {worker.user} password $${password}$$")
    admin.execute(f"grant needs_password to {worker.user}")
    db.execute("select lockstep.grant_worker(%s)", worker.user)
    work = app.add()
    assert "password" in lockstep.ctl("check", expect=1).stdout
    secret = lockstep.home / "secret"
    secret.write_bytes(f"{password}\r\n".encode())

    lockstep.configure({"database": {setting: password if setting == "password" else secret}})
    lockstep.start()

    work.run()
