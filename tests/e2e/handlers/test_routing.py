"""A [job] with no handler of its own finds one by its task's connector, action and version."""

import pytest

from e2e.handlers.kinds import APPLY, every_kind, on_one_dialect, relay_to
from e2e.support.application import CONTEXT
from e2e.support.connectors import Service, route
from harness.models import Parallel, Task
from harness.waiting import holds_for, wait_for_value
from harness.web import Reply


@pytest.fixture
def routed(app, lockstep):
    """Serves one job type with `handlers`, for a process of `steps` given as their headers."""

    def routed(handlers, *steps, parallel=False, **settings):
        def model(job):
            tasks = [Task(job, headers=headers) for headers in steps]
            return [Parallel([[task] for task in tasks])] if parallel else tasks

        lockstep.configure({f"handler {name}": keys for name, keys in handlers.items()})
        return app.serve(None, model=model, **settings)

    return routed


def test_the_most_exact_handler_gets_the_job(routed, service):
    names = {"*": "rest", "crm/notify": "any", "crm/notify/2": "second", "crm/erase/1": "erase"}
    steps = [
        (route("crm", "notify", "2"), "second"),
        (route("crm", "notify", "3"), "any"),
        (route("crm", "notify"), "any"),
        (route("crm", "erase", "1"), "erase"),
        (route("crm", "erase"), "rest"),
        (route("CRM", "notify"), "rest"),
        (route("crm", "notify/2"), "rest"),
    ]
    handlers = {name: {"http": f"{service.origin}/{path}"} for name, path in names.items()}

    routed(handlers, *(headers for headers, _ in steps)).run()

    assert [request.target for request in service.requests] == [f"/{path}" for _, path in steps]


def test_one_type_mixes_kinds_and_each_handler_gets_only_its_variables(app, db, routed, service):
    double = "create function double(p_amount int, out doubled int) return p_amount * 2"
    handlers = {
        "shop/double": {"sql": app.define(double)},
        "crm/notify": {"http": service.url, "variables": "doubled", "apply": app.define(APPLY)},
        "erp/book": {"exec": relay_to(service), "variables": "card"},
    }
    work = routed(handlers, *(route(*name.split("/")) for name in handlers))

    work.run({"amount": 21, "card": "4111"})

    assert [job["variables"] for job in service.jobs()] == [{"doubled": 42}, {"card": "4111"}]
    assert app.effects() == 1
    assert db.column("select job_type from lockstep.processed_jobs") == [work.type] * 3


@on_one_dialect
def test_a_routed_function_sees_its_headers_and_only_its_own_variables(app, routed, service):
    handlers = {
        "shop/look": {"sql": app.define(CONTEXT), "variables": "amount"},
        "erp/book": {"http": service.url, "variables": "card"},
    }

    seen = routed(handlers, route("shop", "look")).run({"amount": 21, "card": "4111"})["seen"]

    assert (seen["headers"], seen["variables"]) == (route("shop", "look"), {"amount": 21})


@every_kind
@on_one_dialect
def test_a_handler_takes_what_it_leaves_out_from_the_job_and_then_from_jobs(
    handler, lockstep, routed, service
):
    lockstep.configure({"jobs": {"variables": "a"}})
    handlers = {"own/all": handler | {"variables": "c"}, "*": handler}
    work = routed(handlers, route("own", "all"), route("any", "other"))
    work.run({"a": 1, "b": 2, "c": 3})
    lockstep.stop()

    work.configure(variables="b")
    lockstep.start()
    work.run({"a": 1, "b": 2, "c": 3})

    assert [list(job["variables"]) for job in service.jobs()] == [["c"], ["a"], ["c"], ["b"]]


def test_a_job_without_a_connector_or_an_action_is_an_incident_at_once(routed, service):
    lacking = [route(), route("crm"), route(action="notify"), route(version="2")]
    work = routed({"*": {"http": service.url}}, *lacking, parallel=True)
    work.start()

    wait_for_value(work.failures, [0] * len(lacking))

    texts = [incident.message for incident in work.incidents()]
    assert sum("uni.connector" in text for text in texts) >= 3
    assert all("uni.connector" in text or "uni.action" in text for text in texts)
    assert service.jobs() == []


def test_a_job_without_a_handler_names_its_route_and_runs_once_there_is_one(
    engine, lockstep, routed, service
):
    work = routed({"crm/notify/1": {"http": service.url}}, route("crm", "notify", "2"))
    instance = work.start()

    incident = work.wait_for_incident()

    assert "crm/notify/2" in incident.message
    assert work.failures() == [0]
    lockstep.stop()
    lockstep.configure({"handler crm/notify/2": {"http": service.url}})
    lockstep.start()
    engine.set_retries(incident.job, 1)
    work.result(instance)


@on_one_dialect
def test_a_job_with_a_handler_of_its_own_is_not_routed(app, lockstep, service):
    lockstep.configure({"handler *": {"http": service.url}})

    app.serve(model=lambda job: [Task(job, headers=route("crm", "notify"))]).run()

    assert (app.effects(), service.jobs()) == (1, [])


@pytest.mark.slow
def test_a_handler_that_is_down_holds_up_no_other(db, routed, service):
    with Service() as down:
        down.stop()
        handlers = {"crm/notify": {"http": down.url}, "erp/book": {"http": service.url}}
        steps = route("crm", "notify"), route("erp", "book")
        work = routed(handlers, *steps, parallel=True, retries=1)

        for count in range(1, 4):
            work.start()
            service.wait_for(count)
        down.start_again()

        work.wait_until_finished(3)
        assert work.incidents() == []
        assert [job["retries"] for job in down.jobs()] == [1] * 3
        assert db.value("select count(*) from lockstep.job_failures") == 0


@on_one_dialect
def test_a_handler_at_its_limit_holds_up_no_other(routed, service):
    with Service() as slow:
        handlers = {
            "crm/notify": {"http": slow.url, "max_pending": 1},
            "erp/book": {"http": service.url},
        }
        work = routed(handlers, route("crm", "notify"), route("erp", "book"), parallel=True)

        with slow.holding():
            work.start_many(3)
            service.wait_for(3)
            slow.wait_for()
            assert holds_for(0.5, lambda: len(slow.requests) == 1)

        work.wait_until_finished(3)
        work.assert_nothing_spent()


@on_one_dialect
def test_a_handler_that_hangs_does_not_use_up_the_others_credit(routed, service):
    with Service() as slow, slow.holding():
        handlers = {"a/slow": {"http": slow.url, "max_pending": 1}, "b/fast": {"http": service.url}}
        work = routed(handlers, route("a", "slow"), route("b", "fast"), parallel=True)

        work.start_many(80)

        service.wait_for(80)
        assert len(slow.jobs()) == 1


@on_one_dialect
def test_max_pending_counts_only_the_handlers_own_jobs(db, lockstep, routed, service):
    service.script(Reply(status=202))
    lockstep.configure({"destination out": {"type": "http", "url": service.url}})
    handlers = {"a/x": {"dispatch": "out"}, "b/y": {"dispatch": "out", "max_pending": 2}}
    work = routed(handlers, *[route("a", "x")] * 4, route("b", "y"), parallel=True)

    def connectors():
        return sorted(job["connector"] for job in service.jobs())

    for started in (1, 2, 3):
        work.start()
        wait_for_value(connectors, ["a"] * 4 * started + ["b"] * min(started, 2))
    assert holds_for(0.5, lambda: connectors().count("b") == 2)
