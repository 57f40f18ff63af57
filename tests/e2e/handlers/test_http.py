"""The request to an `http` handler, and which of its replies are outages."""

import time

import pytest
from standardwebhooks import Webhook

from e2e.handlers.kinds import APPLY, on_one_dialect, wait_for_outage
from e2e.support.connectors import Service, completed
from e2e.support.secrecy import assert_never_shown
from e2e.support.signatures import new_secret
from harness.loopback import json_reply
from harness.tls import Authority, ForwardProxy
from harness.waiting import holds_for
from harness.web import Reply

TOKEN = "token-of-the-service"


@on_one_dialect
def test_a_job_is_posted_with_its_key_a_token_and_a_signature(lockstep, serve, service):
    secret = new_secret("standard-webhooks", "handler")
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    service.script(lambda job: json_reply(201, completed(job)))

    serve(http=f"{service.url}?tenant=a", token=TOKEN, secret=secret).run()

    (request,) = service.requests
    job = Webhook(secret).verify(request.body, dict(request.headers))
    assert (request.method, request.target) == ("POST", "/jobs?tenant=a")
    assert request.headers.get_content_type() == "application/json"
    assert request.headers["Idempotency-Key"] == job["idempotencyKey"]
    assert request.bearer_token == TOKEN
    assert_never_shown(lockstep, TOKEN, secret.removeprefix("whsec_"))


@on_one_dialect
def test_the_engines_credentials_do_not_reach_a_service(lockstep, serve, service):
    lockstep.configure({"engine": {"token": "token-of-the-engine"}})

    serve().run()

    (request,) = service.requests
    assert "Authorization" not in request.headers
    assert "webhook-signature" not in request.headers


@on_one_dialect
def test_a_service_is_called_only_once_it_is_verified(lockstep, serve, tmp_path):
    authority = Authority(tmp_path)
    with Service(authority.server_context(require_client_certificate=True)) as service:
        work = serve(http=service.url, apply=APPLY, **vars(authority.client_certificate()))
        work.start()
        wait_for_outage(work, "certificate")
        assert service.requests == []

        work.configure(ca_file=authority.ca_file)
        lockstep.ctl("reload")

        work.assert_done_once(1)


@on_one_dialect
def test_calls_can_go_through_a_proxy(serve, service):
    with ForwardProxy(service.port) as forward:
        serve(proxy=forward.url).run()

    assert [passage.target for passage in forward.requests] == [service.url]


@on_one_dialect
def test_any_other_status_spends_a_retry_whatever_its_body(db, lockstep, serve, service):
    statuses = [307, 400, 401, 404, 409, 500, 504]

    def refusal(status):
        def answer(job):
            reply = json_reply(status, completed(job, card="4111-1111"))
            reply.headers["location"] = service.url
            return reply

        return answer

    service.script(*map(refusal, statuses), Reply(status=204), completed)
    work = serve(retries=9, backoff="1ms")

    work.run()

    assert work.failures() == [8, 7, 6, 5, 4, 3, 2, 1]
    failures = db.rows("select sqlstate, message from lockstep.job_failures order by reference")
    assert {sqlstate for sqlstate, _ in failures} == {"LS007"}
    assert all(str(status) in text for status, (_, text) in zip(statuses, failures, strict=False))
    assert "4111-1111" not in lockstep.log()


def test_a_service_that_is_down_pauses_its_type_and_no_other(app, db, proxy, serve, service):
    service.stop()
    other = app.add(name="other")
    work = serve(apply=APPLY, retries=1)
    work.start()
    wait_for_outage(work, "connect")
    work.start_many(9)

    other.run()
    assert holds_for(1, lambda: len(proxy.delivered()) < 25)
    service.start_again()

    work.assert_done_once(11, instances=10)
    assert work.status()["state"] == other.status()["state"]
    assert db.value("select count(*) from lockstep.job_failures") == 0


@on_one_dialect
@pytest.mark.parametrize("status", [429, 502, 503, None], ids=lambda status: status or "no reply")
def test_a_reply_that_means_an_outage_spends_nothing(serve, service, status):
    service.script(status and Reply(status=status))
    work = serve(apply=APPLY, retries=1)
    work.start()
    wait_for_outage(work, str(status or "its handler"))

    service.script(completed)

    work.assert_done_once(1)
    assert len({job["idempotencyKey"] for job in service.wait_for(2)}) == 1


@on_one_dialect
def test_retry_after_is_heard(serve, service):
    times = []

    def answer(job):
        times.append(time.monotonic())
        return completed(job) if times[1:] else Reply(b"", {"retry-after": "3"}, 429)

    service.script(answer)

    serve(retries=1).run()

    assert times[1] - times[0] >= 2.9


@on_one_dialect
def test_a_job_that_the_service_always_drops_does_not_hold_up_the_rest(serve, service):
    service.script(lambda job: None if job["variables"] else completed(job))
    work = serve(apply=APPLY, variables="poison", retries=1)
    work.start({"poison": True})
    service.wait_for()

    work.start_many(3)

    work.wait_until_finished(3)
