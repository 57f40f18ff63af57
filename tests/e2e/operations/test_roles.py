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
