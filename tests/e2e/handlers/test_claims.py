"""begin_job and finish_job give "once" to a handler that has its own connection."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from e2e.support.connectors import completed
from e2e.support.databases import add_role
from e2e.support.outbox import Functions, Transaction
from harness.waiting import wait_for_value

RESULT = {"status": "COMPLETED", "variables": {"parcel": 2**70}}


@pytest.fixture
def caller(admin, db, unique):
    return add_role(admin, db, f"{unique}_caller", member_of="lockstep_app")


def test_a_key_is_claimed_once_and_then_gives_its_result(caller, db):
    with Transaction(caller) as first:
        assert first.begin_job("a") is None
        first.finish_job("a", RESULT)

    for _ in range(2):
        assert Functions(caller.connect).begin_job("a") == RESULT

    assert db.rows("select key, replays from lockstep.job_claims") == [("a", 2)]


def test_a_null_result_is_not_taken_for_a_free_key(caller):
    with Transaction(caller) as first:
        first.begin_job("a")
        first.finish_job("a", None)

    assert caller.value("select lockstep.begin_job('a')::text") == "null"


@pytest.mark.parametrize(("end", "expected"), [("commit", RESULT), ("rollback", None)])
def test_a_rival_waits_for_the_first_transaction(admin, caller, end, expected):
    with ThreadPoolExecutor() as pool, Transaction(caller) as rival, Transaction(caller) as first:
        first.begin_job("a")
        answer = pool.submit(rival.begin_job, "a")
        blocked = (
            "select count(*) from pg_stat_activity where usename = %s and wait_event_type = %s"
        )
        wait_for_value(lambda: admin.value(blocked, caller.user, "Lock"), 1)

        first.finish_job("a", RESULT)
        getattr(first, end)()

        assert answer.result() == expected
        rival.rollback()


def test_misuse_is_refused_and_changes_no_result(admin, caller, db, unique):
    with Transaction(caller) as first:
        first.begin_job("a")
        first.finish_job("a", RESULT)
    functions = Functions(caller.connect)

    for key in ("never begun", "a"):
        with pytest.raises(psycopg.DatabaseError, match="not begun, or is finished"):
            functions.finish_job(key, {"another": "result"})
    for key in (None, ""):
        with pytest.raises(psycopg.DatabaseError, match="key"):
            functions.begin_job(key)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        Functions(add_role(admin, db, f"{unique}_stranger").connect).begin_job("a")

    assert db.rows("select key, result from lockstep.job_claims") == [("a", RESULT)]


def test_work_that_commits_without_finish_job_is_not_silently_done_twice(db):
    def work():
        with Transaction(db) as transaction:
            if transaction.begin_job("a") is None:
                transaction.connection.execute("insert into effects (job_id) values ('a')")

    work()
    with pytest.raises(psycopg.DatabaseError, match="finish_job"):
        work()

    assert db.value("select count(*) from effects") == 1


def test_a_service_whose_reply_was_lost_does_its_work_once(db, serve, service):
    def work_once(job):
        with Transaction(db) as transaction:
            if stored := transaction.begin_job(job["idempotencyKey"]):
                return stored
            effect = "insert into effects (job_id) values (%s) returning id"
            (row,) = transaction.connection.execute(effect, [job["taskId"]]).fetchone()
            transaction.finish_job(job["idempotencyKey"], completed(job, row=row))
        return None

    service.script(work_once)
    work = serve(retries=1)

    assert work.run() == {"row": 1}

    work.assert_done_once(1)
    assert len(service.requests) == 2
