"""What a Camunda 8 job carries: keys, headers, a count of retries and a business id."""

import re

import pytest

from e2e.support.application import CONTEXT, function
from harness.models import Process, Task


def keys_as_numbers(fetch):
    fetch.reply.body = re.sub(rb'(Key": ?)"(\d+)"', rb"\1\2", fetch.reply.body)


@pytest.mark.parametrize("form", ["strings", "numbers"])
def test_keys_that_no_double_holds_stay_exact(stand_in, app, proxy, form):
    if form == "numbers":
        proxy.on_reply(proxy.delivery, keys_as_numbers)
    work = app.serve(CONTEXT)
    definition = work.deploy([Task(work.type)])
    instance = work.start()

    seen = work.result(instance)["seen"]

    (job,) = (each["jobKey"] for each in app.engine.search("jobs", type=work.type))
    assert all(int(key) != float(key) for key in (job, instance, definition))
    assert (seen["job_id"], seen["instance_id"]) == (job, instance)
    assert app.record("job_id", "instance_id", "definition") == (job, instance, definition)


def test_each_task_brings_its_own_headers(app, db):
    first, second = {"mode": "strict", "note": 'a "b" ü 🙂'}, {"mode": "lax"}
    work = app.serve(
        function("perform leave_effect(job, job.headers::text);"),
        model=lambda job: [Task(job, headers=first), Task(job, headers=second), Task(job)],
    )

    work.run()

    notes = db.column("select note::jsonb from effects where note is not null order by id")
    assert notes == [first, second, {}]


def test_the_models_count_of_retries_wins_over_the_setting(app):
    work = app.serve(function("raise 'no';"), retries=5)
    app.engine.deploy(Process(work.type, [Task(work.type)], retries=2))
    work.start()

    work.wait_for_incident()

    assert work.failures() == [1, 0]


def test_a_business_id_is_used_where_the_job_shows_one(app, db, proxy):
    proxy.on_reply(proxy.delivery, proxy.wire.add_to_jobs({"businessId": "order-1"}))

    app.serve().run()

    assert db.value("select business_id from effects") == "order-1"
    assert app.record("business_id") == "order-1"


@pytest.mark.parametrize("setting", ["process", "definition", "version_tag"])
def test_a_filter_that_the_engine_lacks_is_refused_and_not_ignored(lockstep, setting):
    lockstep.configure({"job work": {"sql": "take_effect", setting: "x"}})

    assert f"filter jobs by {setting}" in lockstep.ctl("check", "--offline", expect=78).stderr
