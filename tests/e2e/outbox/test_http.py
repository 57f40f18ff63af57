"""The http destination."""

import base64
import json
import time
from email.utils import formatdate
from urllib.parse import unquote

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from e2e.support.outbox import by_both_routes
from e2e.support.receiver import Receiver, carrying
from harness.processes import LOOPBACK, free_port, wait_until_gone
from harness.proxy import answer, anything, drop, hold
from harness.tls import Authority
from harness.waiting import wait_for_value, wait_until
from harness.web import Reply

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PAYLOAD = {"text": 'é "\\ 😀', "lines": [1, 2.5, None], "big": 2**70}


@pytest.fixture
def publish(outbox):
    return lambda payload=PAYLOAD: outbox.publish("hooks", "changed", "a", payload)


def reply(status, **headers):
    def fault(exchange):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        exchange.reply = Reply(headers=named, status=status)

    return fault


@by_both_routes
def test_an_event_is_posted_with_its_id_type_and_key(lockstep, outbox, receiver):
    lockstep.configure({"destination hooks": {"token": "sesame"}})
    lockstep.start()
    kind, key = "order changed\r\nX-Forged: 1", "é/%20"

    event = outbox.publish("hooks", kind, key, PAYLOAD)

    outbox.wait_for(event, "delivered")
    (request,) = receiver.requests
    headers = request.headers
    assert (request.method, request.target, json.loads(request.body)) == (
        "POST",
        "/events",
        PAYLOAD,
    )
    assert (headers["Content-Type"], request.bearer_token) == ("application/json", "sesame")
    assert headers["Idempotency-Key"] == event
    assert (unquote(headers["Lockstep-Event-Type"]), unquote(headers["Lockstep-Key"])) == (
        kind,
        key,
    )
    assert "X-Forged" not in headers
    assert "webhook-signature" not in headers


@pytest.mark.parametrize("setting", ["secret", "secret_file"])
def test_every_attempt_is_signed_as_standard_webhooks_are(
    hooks, lockstep, outbox, publish, setting
):
    (file := lockstep.home / "secret").write_text(f"{SECRET}\n")
    lockstep.configure({"destination hooks": {setting: SECRET if setting == "secret" else file}})
    hooks.on_request(anything, answer(500))
    lockstep.start()

    outbox.wait_for(event := publish(), "delivered")

    first, second = (exchange.request for exchange in hooks.seen())
    for request in (first, second):
        assert Webhook(SECRET).verify(request.body, request.headers) == PAYLOAD
        assert request.headers["webhook-id"] == request.headers["idempotency-key"] == event
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(first.body + b" ", first.headers)
    assert SECRET.removeprefix("whsec_") not in lockstep.log() + lockstep.ctl("config").stdout


def test_the_largest_payload_arrives_whole(lockstep, outbox, publish, receiver):
    payload = ["x" * (2 * 1024 * 1024 - len('[""]'))]
    lockstep.start()

    publish(payload)

    outbox.wait_for_all(delivered=1)
    assert json.loads(receiver.requests[0].body) == payload


@pytest.mark.parametrize("status", [400, 401, 404, 422])
def test_a_refusal_is_dead_at_once(hooks, lockstep, outbox, publish, status):
    hooks.on_request(anything, answer(status), times=None)
    lockstep.start()

    assert str(status) in outbox.wait_for(publish(), "dead")["detail"]

    assert len(hooks.seen()) == 1


def test_a_redirect_is_not_followed(hooks, lockstep, outbox, publish, receiver):
    hooks.on_request(anything, reply(307, location=receiver.url), times=None)
    lockstep.start()

    outbox.wait_for(publish(), "dead")

    assert receiver.requests == []


def test_server_errors_spend_the_attempts_ever_more_slowly(hooks, lockstep, outbox, publish):
    lockstep.configure({"outbox": {"retries": 4, "backoff": "100ms"}})
    hooks.on_request(anything, answer(500), times=None)
    lockstep.start()

    event = outbox.wait_for(publish(), "dead")

    times = [exchange.started for exchange in hooks.seen()]
    assert len(times) == event["attempts"] == 4
    assert all(times[n + 1] - times[n] >= 0.1 * 2**n for n in range(3))
    assert "500" in event["detail"]


@pytest.mark.parametrize("fault", [408, 429, 502, 503, 504, "drop"])
def test_an_outage_spends_no_attempt(hooks, lockstep, outbox, publish, fault):
    lockstep.configure({"outbox": {"retries": 1}})
    hooks.on_request(anything, drop if fault == "drop" else answer(fault), times=3)
    lockstep.start()

    assert outbox.wait_for(publish(), "delivered")["attempts"] == 0

    assert len(hooks.seen()) == 4


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured_beyond_the_longest_backoff(hooks, lockstep, outbox, publish, form):
    def push_back(exchange):
        # A date has whole seconds, so it is rounded up.
        when = "2" if form == "seconds" else formatdate(time.time() + 3, usegmt=True)
        reply(429, retry_after=when)(exchange)

    hooks.on_request(anything, push_back)
    lockstep.start()

    outbox.wait_for(publish(), "delivered")

    refused, accepted = hooks.seen()
    assert accepted.started - refused.started >= 1.9


def test_a_lost_reply_means_a_repeat_with_the_same_id(hooks, lockstep, outbox, publish, receiver):
    hooks.on_reply(anything, drop)
    lockstep.start()

    outbox.wait_for(event := publish(), "delivered")

    assert receiver.events() == [event, event]


def test_a_request_without_an_answer_is_given_up(hooks, lockstep, outbox, publish):
    lockstep.configure({"destination hooks": {"timeout": "1s"}})
    hooks.on_request(carrying(event := publish()), hold)

    lockstep.start()

    outbox.wait_for(event, "delivered")


@pytest.mark.slow
def test_another_host_repeats_the_event_of_one_that_died(app, hooks, lockstep, outbox, publish):
    lockstep.configure({"destination hooks": {"timeout": "2s"}})
    event = publish()
    with hooks.on_request(anything, hold, times=None):
        lockstep.start()
        wait_until(hooks.seen, "the request")
        lockstep.kill()

    app.second_host().start()

    outbox.wait_for(event, "delivered")


def test_an_unreachable_destination_blocks_only_itself(catch_up, lockstep, outbox):
    port = free_port()
    away = {"type": "http", "url": f"http://{LOOPBACK}:{port}/"}
    lockstep.configure({"outbox": {"retries": 1}, "destination away": away})
    events = [outbox.publish("away", "changed", f"marker-{n}") for n in range(40)]
    lockstep.start()

    wait_for_value(lambda: lockstep.status()["destinations"]["away"]["state"], "away")
    catch_up()
    assert lockstep.passes("/readyz")

    with Receiver(port) as receiver:
        outbox.wait_for_all(delivered=42)
        assert sorted(receiver.events()) == sorted(events)
    wait_for_value(lambda: lockstep.status()["destinations"]["away"]["state"], "up")


def test_a_hanging_destination_takes_only_its_own_connections(hooks, lockstep, outbox, receiver):
    direct = {"type": "http", "url": receiver.url}
    lockstep.configure({"destination hooks": {"connections": 3}, "destination direct": direct})
    for n in range(20):
        outbox.publish("hooks", "changed", f"key-{n}")

    with hooks.on_request(anything, hold, times=None):
        lockstep.start()
        wait_until(lambda: len(hooks.seen()) >= 3, "the connections to be busy")
        outbox.wait_for(outbox.publish("direct", "changed", "key-0"), "delivered")
        assert len(hooks.seen()) == 3

    outbox.wait_for_all(delivered=21)


def test_an_unknown_destination_is_dead_until_it_is_configured(lockstep, outbox, receiver):
    lockstep.start()
    event = outbox.publish("later", "changed", "a")
    assert "later" in outbox.wait_for(event, "dead")["detail"]

    old = lockstep.child("outbox")
    lockstep.configure({"destination later": {"type": "http", "url": receiver.url}})
    lockstep.ctl("reload")
    wait_until_gone([old])
    lockstep.ctl("outbox", "retry", event, "--reason", "it is configured now")

    outbox.wait_for(event, "delivered")


def test_tls_is_verified_in_both_directions(lockstep, outbox, tmp_path):
    authority = Authority(tmp_path)
    certificate = authority.client_certificate()
    with Receiver(tls=authority.server_context(require_client_certificate=True)) as receiver:
        doubting = {"type": "http", "url": receiver.url, **vars(certificate)}
        trusting = doubting | {"ca_file": authority.ca_file}
        lockstep.configure({"destination doubting": doubting, "destination trusting": trusting})
        lockstep.start()

        outbox.publish("doubting", "changed", "a")
        outbox.wait_for(event := outbox.publish("trusting", "changed", "a"), "delivered")

        wait_until(
            lambda: (
                "certificate" in (lockstep.status()["destinations"]["doubting"]["detail"] or "")
            ),
            "the complaint",
        )
        assert receiver.events() == [event]
