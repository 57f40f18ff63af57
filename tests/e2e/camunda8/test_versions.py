"""Which clusters Lockstep works with, and how it finds their API."""

import pytest

from e2e.support.application import function
from harness.models import Task
from harness.proxy import answer, anything, hold


def versions(*numbers):
    options = [{"version": number} for number in numbers]
    return pytest.mark.parametrize("stand_in", options, ids=numbers, indirect=True)


@versions("8.7.12")
def test_an_older_cluster_is_refused_by_name(stand_in, app, lockstep, proxy):
    lockstep.configure({"job work": {"sql": "take_effect"}})
    lockstep.start()

    detail = app.wait_for_engine("refused")

    logged = lockstep.wait_for_event("engine_refused")
    for text in (detail, str(logged), lockstep.ctl("check", expect=1).stdout):
        assert "8.7.12" in text
        assert "8.8" in text
    proxy.wait_for_more(anything, 2)
    assert {each.path for each in proxy.seen()} == {"/v2/topology"}


@versions("8.8.4", "8.10.0-alpha2", "9.0.0")
def test_every_request_suits_each_later_version(stand_in, app, gate, lockstep, proxy):
    """The stand-in fails the test if it meets a field that its version does not know."""
    outcomes = """
        perform pass_gate();
        return case attempt
            when 1 then lockstep.fail('not yet')
            when 2 then lockstep.complete('{"a": 1}')
            else lockstep.bpmn_error('NO', 'no', '{"b": 2}') end;
    """
    work = app.serve(
        function(outcomes, returns="lockstep.outcome"),
        lock="3s",
        model=lambda job: [Task(job), Task(job, catch={"NO": []})],
    )
    instance = work.start()
    proxy.wait_for(proxy.renew)
    gate.open()

    assert work.result(instance)["a"] == 1

    assert proxy.seen(proxy.fail)
    assert proxy.seen(proxy.bpmn_error)
    assert app.engine.call("GET", "/topology")["gatewayVersion"] in lockstep.ctl("check").stdout


def test_nothing_is_fetched_before_the_version_is_known(app, proxy):
    with proxy.on_request(lambda each: each.path.endswith("/topology"), hold) as topology:
        work = app.serve()
        work.start()
        work.wait_for_status(state="active")
        proxy.wait_for(topology.matcher)
        assert proxy.seen(proxy.fetch) == []

    work.assert_done_once(1)


@pytest.mark.parametrize("ending", ["", "/", "/v2/"])
def test_the_url_may_leave_out_v2(app, lockstep, proxy, ending):
    lockstep.configure({"engine": {"url": proxy.url.removesuffix("/v2") + ending}})

    app.serve().run()


def test_the_url_may_have_a_path_before_v2(app, lockstep, proxy):
    def strip_prefix(exchange):
        exchange.path = exchange.path.removeprefix("/cluster-1")

    prefixed = proxy.on_request(
        lambda each: each.path.startswith("/cluster-1/v2/"), strip_prefix, times=None
    )
    lockstep.configure({"engine": {"url": proxy.url.removesuffix("/v2") + "/cluster-1"}})

    app.serve().run()

    assert any(map(proxy.complete, prefixed.hits))


@pytest.mark.parametrize(
    "fault",
    [answer(404, html="<h1>Not Found</h1>"), answer(200, {"name": "something else"})],
    ids=["404", "other JSON"],
)
def test_check_says_when_the_url_is_not_the_rest_api(app, lockstep, proxy, fault):
    proxy.on_request(anything, fault, times=None)

    assert "REST API" in lockstep.ctl("check", expect=1).stdout


def test_new_fields_and_kinds_in_a_job_are_tolerated(app, proxy):
    future = {"kind": "NOT_YET_INVENTED", "priority": 5, "jobLeaseToken": None, "extra": [{}]}
    proxy.on_reply(proxy.delivery, proxy.wire.add_to_jobs(future))

    assert app.serve().run() == {"attempt": 1}
