"""What a raised error costs depends on its class, and it always rolls back."""

import pytest

from e2e.support.application import function, returning
from harness.models import Task, UserTask
from harness.waiting import wait_for_value, wait_until


def raising(sqlstate, when="true"):
    return function(f"if {when} then raise 'on purpose' using errcode = '{sqlstate}'; end if;")


def test_a_failing_handler_gets_spaced_attempts_then_an_incident(app, db, engine, proxy):
    work = app.serve(function("raise 'no';"), retries=3, backoff="500ms")
    instance = work.start()

    incident = work.wait_for_incident()

    assert work.failures() == [2, 1, 0]
    assert (app.attempts(), app.effects()) == (3, 0)
    failures, deliveries = proxy.seen(proxy.fail), proxy.seen(proxy.delivery)
    assert deliveries[1].ended - failures[0].started >= 0.49
    assert deliveries[2].ended - failures[1].started >= 0.99

    db.execute(function(""))
    engine.set_retries(incident.job, 1)
    work.result(instance)
    assert (app.attempts(), app.effects()) == (4, 1)


def test_backoff_stops_growing_at_its_limit(app):
    # Doubling 100 ms eleven times would take minutes.
    work = app.serve(raising("P0001"), retries=12, backoff_max="100ms", breaker=0)
    work.start()

    work.wait_for_incident()

    assert app.attempts() == 12


def test_an_operators_count_wins_over_the_setting(app, engine):
    work = app.add(raising("P0001"), retries=2)
    work.start()
    (job,) = wait_until(work.jobs, "the job")
    engine.set_retries(job.id, 4)

    app.lockstep.start()

    work.wait_for_incident()
    assert work.failures() == [3, 2, 1, 0]


TABLES = """
    create table orders (id int primary key, amount int not null check (amount > 0));
    create table lines (order_id int references orders);
    create table late (id int unique deferrable initially deferred);
    insert into orders values (1, 1), (2, 1);
"""


@pytest.mark.parametrize(
    ("statement", "sqlstate", "retries_left"),
    [
        pytest.param("perform 1 / (attempt - attempt);", "22012", [0], id="bad data"),
        pytest.param("insert into orders values (1, 1);", "23505", [0], id="unique"),
        pytest.param("insert into orders values (3, 0);", "23514", [0], id="check"),
        pytest.param("insert into orders values (3, null);", "23502", [0], id="not null"),
        pytest.param("insert into late values (1), (1);", "23505", [0], id="deferred constraint"),
        pytest.param("raise 'x' using errcode = 'LS422';", "LS422", [0], id="illegal transition"),
        pytest.param("insert into lines values (9);", "23503", [1, 0], id="foreign key"),
        pytest.param(
            "select id into strict attempt from orders where id = 9;", "P0002", [1, 0], id="no row"
        ),
        pytest.param("perform pg_sleep(60);", "57014", [1, 0], id="timeout"),
    ],
)
def test_an_error_is_an_incident_at_once_or_after_the_retries(
    app, db, statement, sqlstate, retries_left
):
    db.execute(TABLES)
    work = app.serve(function(statement), retries=2, timeout="1500ms")
    work.start()

    assert sqlstate in work.wait_for_incident().message

    assert work.failures() == retries_left
    assert app.effects() == 0
    assert db.value("select count(*) from lockstep.processed_jobs") == 0


@pytest.mark.parametrize("sqlstate", ["40001", "55P03", "LS409"])
def test_a_conflict_is_run_again_here(app, proxy, sqlstate):
    work = app.serve(raising(sqlstate, when="attempt < 3"))
    work.start()

    work.assert_done_once(1)

    assert app.attempts() == 3
    assert len(proxy.delivered()) == 1
    assert work.metric("workflow_worker_db_conflict_total") == 2


def test_a_conflict_that_never_ends_spends_retries(app):
    work = app.serve(raising("40001"), retries=2)
    work.start()

    assert "40001" in work.wait_for_incident().message

    assert work.failures() == [1, 0]
    assert app.attempts() > 2


def test_a_real_deadlock_is_run_again_here(app, db, gate):
    db.execute(TABLES)
    crosswise = """
        update orders set amount = amount + 1 where id = first;
        perform pass_gate();
        update orders set amount = amount + 1 where id = 3 - first;
    """
    work = app.serve(function(crosswise, arguments="first int"))
    work.start({"first": 1})
    work.start({"first": 2})
    gate.wait_for(2)

    gate.open()

    work.assert_done_once(2)
    assert db.column("select amount from orders") == [3, 3]
    assert work.metric("workflow_worker_db_deadlock_total") >= 1


def test_serializable_jobs_on_one_row_all_count(app, db):
    db.execute(
        TABLES + f"alter database {db.name} set default_transaction_isolation = serializable"
    )
    work = app.add(function("update orders set amount = amount + 1 where id = 1;"), retries=10)
    work.start_many(12)

    app.lockstep.start()

    work.wait_until_finished(12)
    assert db.value("select amount from orders where id = 1") == 13


def test_an_illegal_transition_can_take_the_error_path(app, engine):
    work = app.serve(
        raising("LS422"),
        on_illegal="bpmn_error:TOO_LATE",
        model=lambda job: [Task(job, catch={"TOO_LATE": [UserTask("apologise")]})],
    )
    instance = work.start()

    wait_for_value(lambda: engine.user_tasks(instance), ["apologise"])

    assert app.effects() == 0
    work.assert_nothing_spent()


@pytest.mark.parametrize("sqlstate", ["57P01", "08006", "53300", "25006", "0A000", "42883"])
def test_an_error_that_only_looks_like_an_outage_belongs_to_its_job(app, sqlstate):
    work = app.serve(raising(sqlstate), retries=2)
    work.start()

    assert sqlstate in work.wait_for_incident().message

    assert work.failures() == [1, 0]


@pytest.mark.parametrize(
    "sql",
    [
        pytest.param(function("raise '%', repeat('é🙂', 170000);"), id="raised"),
        pytest.param(returning("lockstep.fail(repeat('é🙂', 170000))"), id="returned"),
    ],
)
def test_a_megabyte_of_error_text_is_cut_between_characters(app, db, lockstep, sql):
    work = app.serve(sql, retries=1)
    work.start()

    work.wait_for_incident()

    stored = db.value("select message from lockstep.job_failures")
    assert 100 < len(stored) < 100_000
    assert stored.startswith("é🙂é🙂")
    assert "\ufffd" not in stored
    assert max(map(len, lockstep.log().splitlines())) < 10_000
