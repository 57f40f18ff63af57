"""The listener: routes, browsers, TLS, and reloads."""

import http.client
import os
import signal
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from e2e.support import openapi
from e2e.support.inbox import STREAM, encode, prefer
from harness.models import Receive, UserTask
from harness.processes import LOOPBACK, wait_until_gone
from harness.tls import Authority
from harness.web import Reply

SHOP = "https://shop.example.com"


def listed(reply, header):
    return {word.strip().lower() for word in reply.headers[header].split(",")}


def test_the_description_is_valid_openapi():
    from openapi_spec_validator import OpenAPIV31SpecValidator  # Slow to import.

    OpenAPIV31SpecValidator(openapi.description()).validate()


def test_only_the_described_routes_are_served(inbox, lockstep):
    inbox.add_source()
    inbox.add_command()
    lockstep.start()

    for target in ("/", "/metrics", "/events", "/events/", "/events/submit", "/events/payments/x"):
        assert inbox.send("POST", target, {"id": "e1"}).reply().status == 404, target
    for method, target in (("GET", "/events/payments"), ("PUT", "/commands/submit")):
        reply = inbox.send(method, target).reply()
        assert (reply.status, "post" in listed(reply, "allow")) == (405, True)
    assert inbox.send("POST", "/events/payments?attempt=2", {"id": "e1"}).reply().status == 202


def test_one_connection_carries_many_requests_also_in_chunks(inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    bodies = [b'{"id": "e1"}', iter([b'{"id"', b': "e2', b'"}']), b'{"id": "e2"}']

    with closing(inbox.connect()) as connection:
        socket_used = connection.sock
        for body, status in zip(bodies, (202, 202, 200), strict=True):
            connection.request("POST", "/events/payments", body)
            assert Reply.read(connection).status == status
        assert connection.sock is socket_used


def test_a_sender_that_asks_first_is_told_to_continue(inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    body = encode({"id": "e1"})

    headers = {"Expect": "100-continue", "Content-Length": str(len(body))}
    call = inbox.send("POST", "/events/payments", headers=headers)
    assert call.connection.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
    call.connection.send(body)

    assert call.reply().status == 202


def test_only_allowed_origins_may_call_from_a_browser(inbox, lockstep, paid, submission, wizard):
    inbox.configure(allow_origin=f"https://admin.example.com, {SHOP}")
    body = submission(Receive(paid))
    lockstep.start()
    wanted = {"authorization", "content-type", "idempotency-key", "prefer"}

    def preflight(target, method, origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": method,
            "Access-Control-Request-Headers": ",".join(wanted),
        }
        return inbox.send("OPTIONS", target, headers=headers).reply()

    pending = inbox.command(body, prefer(0) | {"Origin": SHOP})
    wait = pending.headers["location"]
    assert listed(pending, "access-control-expose-headers") >= {"location", "retry-after"}
    assert "origin" in listed(pending, "vary")
    stream = inbox.follow(pending, STREAM | {"Origin": SHOP})
    with closing(stream.events()) as events:
        next(events)
    allowed = [pending, stream, inbox.command(body, {"Origin": SHOP}, token="wrong")]
    for target, method in (("/commands/submit", "POST"), (wait, "GET")):
        allowed.append(reply := preflight(target, method, SHOP))
        assert listed(reply, "access-control-allow-headers") >= wanted
        assert method.lower() in listed(reply, "access-control-allow-methods")
    assert [each.headers["access-control-allow-origin"] for each in allowed] == [SHOP] * 5

    for origin in (f"{SHOP}.example.org", SHOP[:-1], SHOP.replace("https", "http"), "null"):
        for reply in (
            preflight("/commands/submit", "POST", origin),
            inbox.follow(pending, prefer(0) | {"Origin": origin}).reply(),
        ):
            assert "access-control-allow-origin" not in reply.headers


def test_tls_carries_every_route_and_a_reload_renews_the_certificate(
    inbox, lockstep, submission, tmp_path, wizard
):
    def certify():
        authority = Authority(tmp_path)
        inbox.configure(**vars(authority.server_certificate()))
        return authority.client_context()

    inbox.add_source()
    body = submission(UserTask("review"))
    trust = certify()
    lockstep.start()
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        inbox.post({"id": "in the clear"})

    inbox.tls = trust
    inbox.wait_for(inbox.store("e1", padding="x" * 1_000_000))
    assert [each["state"] for each in inbox.begin(body, STREAM).events()][-1] == "user_task"

    renewed = certify()
    inbox.reload()
    with pytest.raises(ssl.SSLCertVerificationError):
        inbox.connect()
    inbox.tls = renewed
    inbox.store("e2")
    inbox.wait_for_all(2)


def test_a_reload_refuses_no_connection_and_loses_no_request(inbox, lockstep):
    inbox.add_source()
    inbox.add_command()
    lockstep.start()
    sent = []

    with ThreadPoolExecutor() as pool:
        reloads = pool.submit(lambda: [inbox.reload() for _ in range(3)])
        while not reloads.done():
            sent.append(inbox.store(f"e{len(sent)}", "a"))
            assert inbox.command(key=f"marker-{len(sent)}").status == 200
        reloads.result()

    inbox.wait_for_all(len(sent))
    assert inbox.handled() == sent


def test_a_reload_finishes_commands_and_sends_waiters_on(
    gate, inbox, lockstep, paid, pay, submission, wizard
):
    inbox.add_command(name="slow")
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    waiter, running = inbox.begin(body, prefer(120)), inbox.begin(name="slow")
    inbox.wait_for_waiters(1)
    gate.wait_for()

    inbox.add_source()
    lockstep.ctl("reload")

    pending = waiter.reply()
    gate.open()
    assert running.reply().json == {"attempt": 1}
    inbox.wait_for(inbox.store("e1"))
    pay()
    assert inbox.follow(pending).reply().json["element"] == "review"


def test_a_connection_waits_for_the_successor_of_a_dead_inbox(inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    victim = lockstep.child("inbox")

    os.kill(victim, signal.SIGKILL)
    wait_until_gone([victim])

    inbox.store("e1")


def test_a_port_that_is_taken_stops_the_start(inbox, lockstep):
    inbox.add_source()

    with socket.create_server((LOOPBACK, inbox.port)):
        result = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert result.returncode != 0
    assert str(inbox.port) in result.stderr


@pytest.mark.parametrize("algorithm", ["ed25519", "ec -pkeyopt ec_paramgen_curve:P-256"])
def test_a_key_that_is_not_the_certificates_stops_the_start(algorithm, inbox, lockstep, tmp_path):
    certificate = Authority(tmp_path).server_certificate()
    subprocess.run(
        ["openssl", "genpkey", "-algorithm", *algorithm.split(), "-out", certificate.key_file],
        check=True,
    )
    inbox.add_source()
    inbox.configure(**vars(certificate))

    result = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert result.returncode == 78
    assert "key_file" in result.stderr
