"""The trouble of some jobs, or of the database, costs other jobs nothing."""

import pytest

from e2e.support.application import function
from harness.proxy import answer
from harness.waiting import wait_until


def test_outcomes_that_are_always_forbidden_stop_no_other_job(app, lockstep, proxy):
    forbidden, work = app.add(name="forbidden"), app.add()
    forbidden.start_many(4)
    jobs = {job.id for job in forbidden.jobs()}
    rule = proxy.on_request(
        lambda each: proxy.complete(each) and proxy.wire.job(each) in jobs, answer(403), times=None
    )
    lockstep.start()
    wait_until(lambda: len(rule.hits) >= 4, "the refusals")

    for _ in range(10):
        work.run()


def test_serializable_jobs_that_share_nothing_do_not_conflict(app, db, lockstep):
    db.execute(f"alter database {db.name} set default_transaction_isolation = serializable")
    work = app.add(function("perform pg_sleep(0.1);"), retries=1)
    work.start_many(20)

    lockstep.start()

    work.assert_done_once(20)
    assert app.attempts() == 20


@pytest.mark.slow
def test_brief_outages_do_not_add_up_to_a_poisonous_job(app, admin, db, gate, lockstep):
    lockstep.configure({"database": {"pool": 8}})
    work = app.serve(retries=1, lock="10m")
    work.start()

    for _ in range(3):
        gate.wait_for()
        admin.execute(
            "select pg_terminate_backend(pid, 30000) from pg_stat_activity"
            " where datname = %s and application_name like 'lockstep%%'",
            db.name,
        )
    gate.open()

    work.assert_done_once(1)


def test_jobs_that_fail_for_their_own_data_do_not_starve_the_good(app, lockstep):
    sql = function("if not good then raise 'not paid yet'; end if;", arguments="good boolean")
    work = app.add(sql, retries=1000, backoff="1s", backoff_max="1s")
    for good in [False] * 30 + [True] * 10:
        work.start({"good": good})

    lockstep.start()

    work.wait_until_finished(10)
