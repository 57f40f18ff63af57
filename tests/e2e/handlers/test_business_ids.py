"""With `require_business_id`, a job waits for its business id instead of running without one."""

import secrets

import pytest

from e2e.handlers.kinds import on_one_dialect
from e2e.support.outbox import Outbox
from harness.waiting import holds_for

pytestmark = pytest.mark.slow


def test_a_job_goes_back_with_its_retries_until_it_has_one(engine, order, proxy, serve, service):
    work = serve(require_business_id="yes", business_id="orderId", retries=1)
    instance = work.start()
    proxy.wait_for(proxy.delivery)
    assert holds_for(1, lambda: not service.requests)

    engine.set_variables(instance, {"orderId": order})

    work.result(instance)
    first, second = proxy.seen(proxy.delivery)
    assert second.ended - first.ended >= 4.9
    assert [(job["businessKey"], job["retries"]) for job in service.jobs()] == [(order, 1)]


def test_a_job_that_never_gets_one_becomes_an_incident(app, proxy):
    work = app.serve(require_business_id="yes", business_id_wait="1s")
    work.start()

    assert "business id" in work.wait_for_incident().message

    assert len(proxy.delivered()) == 2
    assert app.attempts() == 0


@on_one_dialect
def test_the_id_that_an_instance_was_started_with_will_do(db, order, serve, service):
    work = serve(require_business_id="yes")

    Outbox(db).start_process(work.type, order)

    work.wait_until_finished(1)
    assert [job["businessKey"] for job in service.jobs()] == [order]


@on_one_dialect
def test_an_id_that_no_index_could_hold_is_an_incident_for_its_job_alone(serve, service):
    work = serve(business_id="orderId")

    work.start({"orderId": secrets.token_urlsafe(2400)})

    assert "more than 255 characters" in work.wait_for_incident().message
    work.run({"orderId": "é" * 255})
    assert [job["businessKey"] for job in service.jobs()] == ["é" * 255]
