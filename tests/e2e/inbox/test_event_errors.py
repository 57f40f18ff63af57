"""An event's handler has the error classes of a job's, with `dead` in place of an incident."""

import pytest

from e2e.support.inbox import DONE, handler
from e2e.support.outbox import by_both_routes
from harness.waiting import wait_until

# It fails with `code` in each of the first `times` runs.
RAISING = handler(
    "if attempt <= times then raise using errcode = code; end if;",
    arguments="code text, times int",
)


@by_both_routes
def test_each_class_of_error_gets_its_number_of_runs(app, db, inbox, lockstep):
    inbox.add_source(RAISING, retries=2)
    lockstep.start()
    cases = {
        "22012": (1, "dead", 1),
        "23505": (1, "dead", 1),
        "LS422": (1, "dead", 1),
        "P0001": (9, "dead", 2),
        "23503": (1, DONE, 2),
        "40001": (3, DONE, 4),
        "LS409": (3, DONE, 4),
    }

    for code, (times, status, runs) in cases.items():
        db.execute("alter sequence attempts restart; delete from effects")
        event = inbox.wait_for(inbox.store(code, code, code=code, times=times), status)

        assert (app.attempts(), app.effects()) == (runs, status != "dead"), code
        assert status != "dead" or code in event["detail"]


def test_a_retry_keeps_its_place_in_the_order(db, inbox, lockstep):
    inbox.add_source(
        handler(
            """
            if event.event_id = 'first' and attempt < 3 then
                return lockstep.fail('not yet');
            end if;
            perform public.note_event(event);
            return lockstep.complete();
        """,
            returns="lockstep.outcome",
        )
    )
    lockstep.start()

    inbox.store("first", "a")
    inbox.store("second", "a")

    inbox.wait_for_all(2)
    assert inbox.handled() == ["handler", "first", "handler", "second"]
    assert db.column("select message from lockstep.job_failures") == ["not yet"] * 2


def test_a_dead_event_blocks_its_own_key_only(inbox, lockstep):
    inbox.add_source()
    lockstep.start()

    inbox.store("a1", "a", broken=True)
    inbox.store("keyless1", broken=True)
    inbox.wait_for_all(dead=2)
    for event, order in (("a2", "a"), ("b1", "b"), ("keyless2", None)):
        inbox.store(event, order)
    inbox.catch_up()

    inbox.wait_for_all(4, dead=2, pending=1)
    assert sorted(inbox.handled()) == ["b1", "keyless2"]


def test_an_ignored_event_commits_with_its_reason_and_frees_its_key(app, inbox, lockstep):
    inbox.add_source(handler("return lockstep.ignore('too late');", returns="lockstep.outcome"))
    lockstep.start()

    inbox.store("e1", "a")
    inbox.store("e2", "a")

    inbox.wait_for_all(ignored=2)
    assert inbox.event("e1")["detail"] == "too late"
    assert app.effects() == 2


def test_a_missing_or_unfit_argument_is_dead_at_once(app, inbox, lockstep):
    inbox.add_source(handler("", arguments="p_amount int"), backoff="10m")
    lockstep.start()

    assert "amount" in inbox.wait_for(inbox.store("missing"), "dead")["detail"]
    inbox.wait_for(inbox.store("unfit", amount="much"), "dead")
    assert app.attempts() == 0


def test_a_handler_that_overruns_its_timeout_is_rolled_back(app, gate, inbox, lockstep):
    inbox.add_source(timeout="200ms", retries=1)
    lockstep.start()

    assert "57014" in inbox.wait_for(inbox.store("e1", gated=True), "dead")["detail"]
    assert app.effects() == 0


def test_events_wait_for_a_function_that_is_missing(db, inbox, lockstep):
    inbox.add_source("handler", retries=1)
    lockstep.start()
    inbox.store("e1")
    assert "source payments" in lockstep.ctl("check", expect=1).stdout
    wait_until(
        lambda: lockstep.status()["handlers"]["source payments"]["state"] == "blocked", "the block"
    )

    db.execute(handler(""))

    inbox.wait_for("e1")


@pytest.mark.parametrize("victim", ["executor", "backend"])
def test_a_death_in_the_handler_spends_nothing(db, gate, inbox, lockstep, victim):
    inbox.add_source(retries=1)
    lockstep.start()
    inbox.store("e1", "a", gated=True)
    gate.wait_for()

    if victim == "executor":
        lockstep.kill_child("executor")
    else:
        db.execute("select pg_terminate_backend(%s, 30000)", *gate.waiting())
    gate.open()

    inbox.wait_for("e1")
    assert inbox.handled() == ["e1"]


def test_an_event_that_kills_its_backend_ends_dead(inbox, lockstep):
    inbox.add_source(
        handler(
            "if fatal then perform pg_terminate_backend(pg_backend_pid()); end if;",
            arguments="fatal bool",
        )
    )
    lockstep.start()

    inbox.store("poison", "a", fatal=True)
    inbox.store("bystander", "b", fatal=False)

    inbox.wait_for_all(1, dead=1)
