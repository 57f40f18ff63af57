"""A job leaves through the outbox, and its result comes back through a source."""

import pytest

from e2e.handlers.kinds import APPLY, on_one_dialect
from e2e.support.connectors import completed, failed
from e2e.support.inbox import DONE
from harness.processes import LOOPBACK, free_port
from harness.waiting import holds_for, wait_for_value, wait_until
from harness.web import Reply

ACCEPTED = Reply(status=202)


@pytest.fixture
def kind():
    return "dispatch"


@pytest.fixture
def service(service):
    """It only accepts jobs; the tests deliver the results."""
    service.script(ACCEPTED)
    return service


@pytest.fixture
def fate(results):
    """Delivers a result, and returns its event's status and the first word of its detail."""

    def fate(result):
        event = results.deliver(result)
        wait_until(lambda: results.event(event)["status"] != "pending", "the result to be read")
        row = results.event(event)
        return (row["status"], row["detail"].split()[0].rstrip(":,")) if row["detail"] else DONE

    return fate


def test_a_job_is_published_and_waits_for_its_result(app, deferrals, fate, serve, service):
    work = serve(apply=APPLY)
    instance = work.start()
    (job,) = service.wait_for()
    (request,) = service.requests
    assert request.headers["Lockstep-Event-Type"] == work.type
    assert request.headers["Lockstep-Key"] == job["taskId"]
    assert deferrals.having("waiting") == [job["taskId"]]
    work.wait_for_status(held=0)
    assert app.attempts() == 0

    assert fate(completed(job, paid=True)) == DONE

    assert work.result(instance) == {"paid": True}
    work.assert_done_once(1)
    assert len(service.requests) == 1


@on_one_dialect
def test_results_of_no_use_are_kept_with_their_reason_and_block_nothing(fate, serve, service):
    work = serve(apply=APPLY)
    instance = work.start()
    (job,) = service.wait_for()
    malformed = [b"{", [], {"status": "COMPLETED"}, completed(job) | {"status": "DONE"}]
    malformed.append(completed(job, text="a\0b"))

    assert [fate(result)[0] for result in malformed] == ["dead"] * len(malformed)
    assert fate(completed({"taskId": "12345"})) == ("ignored", "unknown")
    assert fate(completed(job, answer=1)) == DONE
    assert fate(completed(job, answer=2)) == ("ignored", "duplicate")
    assert work.result(instance) == {"answer": 1}
    assert fate(completed(job, answer=3)) == ("ignored", "duplicate")
    assert fate(failed(job))[0] == "ignored"

    work.assert_done_once(1)


def test_a_deadline_spends_a_retry_and_a_late_success_is_still_used(engine, fate, serve, service):
    work = serve(apply=APPLY, timeout="1s", retries=2)
    instance = work.start()

    incident = work.wait_for_incident()

    assert work.failures() == [1, 0]
    first, second = service.jobs()
    assert first["idempotencyKey"] == second["idempotencyKey"]
    assert first["lockExpirationTime"] < second["lockExpirationTime"]
    assert fate(failed(first)) == ("ignored", "late")
    assert fate(completed(first, paid=True)) == DONE
    engine.set_retries(incident.job, 1)
    assert work.result(instance) == {"paid": True}
    assert len(service.requests) == 2


def test_a_result_for_a_job_that_is_gone_is_late(app, deferrals, engine, fate, serve, service):
    work = serve(apply=APPLY, timeout="1s")
    instance = work.start()
    (job, *_) = service.wait_for()
    engine.cancel(instance)
    deferrals.wait_for(status="gone")

    assert fate(completed(job)) == ("ignored", "late")

    assert app.attempts() == 0


@pytest.mark.slow
def test_the_deadline_does_not_run_while_the_destination_is_down(deferrals, proxy, serve, service):
    service.stop()
    service.script(completed)
    work = serve(apply=APPLY, timeout="2s", retries=1)
    work.start()
    deferrals.wait_for()

    assert holds_for(4, lambda: not proxy.seen(proxy.fail))
    service.start_again()

    work.assert_done_once(1)
    assert len(service.requests) == 1


@on_one_dialect
def test_a_job_too_large_for_an_event_is_an_incident_at_once(serve, service):
    work = serve(variables="text")
    work.start({"text": "x" * 2**21})

    assert "2 MiB" in work.wait_for_incident().message

    assert (work.failures(), service.requests) == ([0], [])


def test_max_pending_bounds_the_jobs_that_all_hosts_have_out(app, results, serve, service):
    work = serve(apply=APPLY, max_pending=2)
    other = app.second_host()
    other.configure({"inbox": {"listen": f"{LOOPBACK}:{free_port()}"}})
    other.start()
    work.start_many(5)
    first, second = service.wait_for(2)
    assert holds_for(1, lambda: len(service.requests) == 2)

    results.deliver(completed(first))

    third = service.wait_for(3)[2]
    assert holds_for(0.5, lambda: len(service.requests) == 3)
    service.script(completed)
    results.deliver(completed(second))
    results.deliver(completed(third))
    work.assert_done_once(5)


@on_one_dialect
def test_a_result_finds_its_job_after_a_restart(db, lockstep, results, serve, service):
    work = serve(apply=APPLY, lock="1s")
    work.start()
    (job,) = service.wait_for()
    wait_for_value(lambda: db.column("select status from lockstep.outbox_events"), ["delivered"])
    lockstep.kill()
    lockstep.start()

    results.deliver(completed(job))

    work.assert_done_once(1)
    assert len(service.requests) == 1
