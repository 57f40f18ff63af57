"""Quick jobs of a backlog share a round trip to the database, and nothing else."""

import pytest

from e2e.support.application import function, returning, side_by_side
from harness.waiting import wait_for_value, wait_until

JOBS = 60

# The third job to run in a convoy is the odd one, in this attempt and in any later one.
CHOOSE = """
    create sequence in_convoy;
    create sequence odd_one;
    create function is_odd(job lockstep.job) returns boolean language plpgsql as $$
    declare
        mark bigint := abs(hashtext(job.job_id)::bigint) + 2;
    begin
        if current_setting('statement_timeout') = '500ms' and nextval('in_convoy') = 3 then
            perform setval('odd_one', mark);
        end if;
        return last_value = mark from odd_one;
    end $$;
    create sequence odd_attempts;
    alter table effects add transaction xid8 default pg_current_xact_id()
"""

# Deferred triggers are run before the record is written, so this one is queued after that.
REFUSE_AT_COMMIT = """
    create table doomed ();
    create table too_late ();
    create sequence refusals;
    create function refuse() returns trigger language plpgsql as $$
    begin
        perform nextval('refusals');
        raise serialization_failure;
    end $$;
    create constraint trigger refuse after insert on too_late initially deferred
        for each row execute function refuse();
    create function doom() returns trigger language plpgsql as $$
    begin
        set constraints all deferred;
        insert into too_late select from doomed;
        return null;
    end $$;
    create trigger doom after insert on lockstep.job_records execute function doom()
"""


@pytest.fixture
def dialect():
    """Convoys are the executor's, and this engine makes a backlog sooner."""
    return "camunda8"


def once(statements):
    return f"if is_odd(job) then if nextval('odd_attempts') = 1 then {statements} end if; end if;"


def serve_backlog(app, sql, pool=1, **settings):
    """Returns the work and its number of instances, once the odd job has run."""
    app.db.execute(CHOOSE)
    app.lockstep.configure({"database": {"pool": pool}})
    work = app.serve(sql, model=side_by_side(JOBS), **settings)
    instances = []

    def odd_job_has_run():
        if app.db.value("select is_called from odd_one"):
            return True
        if app.effects() == JOBS * len(instances):
            instances.append(work.start())
        return False

    wait_until(odd_job_has_run, "a convoy")
    return work, len(instances)


@pytest.mark.parametrize("group_commit", ["no", "yes"])
def test_a_failure_is_its_own_and_leaves_nothing_to_the_next(app, db, group_commit):
    inspect = """
        if exists (select from pg_locks where objid = 99 and pid = pg_backend_pid()) then
            raise check_violation;
        end if;"""
    fail = """
        if is_odd(job) and not exists (select from lockstep.job_failures) then
            perform pg_advisory_lock(99);
            raise 'odd';
        end if;"""

    work, instances = serve_backlog(app, function(inspect + fail), group_commit=group_commit)

    work.wait_until_finished(instances)
    jobs = JOBS * instances
    assert db.rows("select count(*), count(distinct transaction) from effects") == [(jobs, jobs)]
    assert db.column("select message from lockstep.job_failures") == ["odd"]


def test_a_job_that_waits_lets_the_others_go_on(app, gate):
    sql = function("if is_odd(job) then perform pass_gate(); end if;")

    work, instances = serve_backlog(app, sql, pool=2)

    wait_for_value(app.effects, JOBS * instances - 1)
    gate.open()
    work.assert_done_once(JOBS * instances, instances=instances)


@pytest.mark.parametrize("instead", ["return jsonb_build_object('cut', true)", "raise 'cut'"])
def test_a_handler_that_catches_its_timeout_is_given_all_of_it(app, db, instead):
    fall_back = f"""
        begin
            perform pg_sleep(0.7);
        exception when query_canceled then
            {instead};
        end;"""
    sql = function(f"if is_odd(job) then {fall_back} end if; return null;", returns="jsonb")

    work, instances = serve_backlog(app, sql)

    work.assert_done_once(JOBS * instances, instances=instances)
    assert db.column("select variables from lockstep.processed_jobs where variables ? 'cut'") == []


@pytest.mark.parametrize(
    "statements",
    [
        "perform pg_terminate_backend(pg_backend_pid()), pg_sleep(1);",
        "set transaction read only;",
        "execute 'deallocate all';",
        "raise serialization_failure;",
    ],
)
def test_one_job_s_trouble_costs_the_others_nothing(app, statements):
    work, instances = serve_backlog(app, function(once(statements)))

    work.assert_done_once(JOBS * instances, instances=instances)


def test_a_commit_that_is_refused_is_not_reported_as_done(app, db):
    db.execute(REFUSE_AT_COMMIT)

    work, instances = serve_backlog(app, function(once("insert into doomed default values;")))

    work.assert_done_once(JOBS * instances, instances=instances)
    assert db.value("select is_called from refusals")


def test_a_job_may_defer_itself(app, db):
    sql = returning("case when is_odd(job) then lockstep.defer('1h') else lockstep.complete() end")

    work, instances = serve_backlog(app, sql)

    (job,) = wait_until(
        lambda: db.column("select job_id from lockstep.deferred_jobs"), "a deferral"
    )
    db.execute("select lockstep.resolve_job(%s, lockstep.complete())", job)
    work.assert_done_once(JOBS * instances, instances=instances)
