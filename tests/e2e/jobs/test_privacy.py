"""Values and error texts stay in the database; logs and incidents carry only a reference."""

import re

import pytest

from e2e.support.application import function, returning

SECRET = "4111-1111-1111-1111"

LEAKY = {
    "raise": function("raise 'card % refused', card;", arguments="card text"),
    "detail": "create table cards (card text unique);"
    + function("insert into cards values (card), (card);", arguments="card text"),
    "cast": function("", arguments="card integer"),
    "fail": returning("lockstep.fail('card ' || card || ' refused')", arguments="card text"),
}


@pytest.mark.parametrize("source", LEAKY)
def test_an_error_text_is_found_only_through_its_reference(app, db, lockstep, proxy, source):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    work = app.serve(LEAKY[source], retries=1)
    work.start({"card": SECRET})

    incident = work.wait_for_incident()

    reference = re.search(r"reference (\d+)", incident.message)[1]
    stored = db.value(
        "select concat(message, detail) from lockstep.job_failures where reference = %s",
        int(reference),
    )
    assert SECRET in stored
    assert SECRET in lockstep.ctl("--json", "jobs", "--failed").stdout
    assert re.search(rf"reference[ =]{reference}\b", lockstep.log())
    assert SECRET not in lockstep.log()
    assert not [each for each in proxy.seen() if SECRET.encode() in each.request.body]


def test_values_and_notices_of_a_successful_job_are_not_logged(app, lockstep):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    chatty = "raise notice '%', card; raise warning '%', card; copy_of_card := card;"
    work = app.serve(function(chatty, arguments="card text, out copy_of_card text", returns=""))

    assert work.run({"card": SECRET})["copyOfCard"] == SECRET

    lockstep.wait_for_event("job_committed")
    assert SECRET not in lockstep.log()


def test_the_message_of_an_uncaught_bpmn_error_is_not_logged(app, lockstep):
    work = app.serve(returning("lockstep.bpmn_error('REFUSED', card)", arguments="card text"))
    work.start({"card": SECRET})

    work.wait_for_incident()

    assert SECRET not in lockstep.log()
