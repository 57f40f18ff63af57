"""Each limit lets through what is just under it, and quickly refuses what is far over."""

import http.client
import socket
import time
from contextlib import ExitStack, closing

import pytest

from e2e.support import openapi
from e2e.support.inbox import STREAM, Call, encode, prefer
from harness.models import Receive, UserTask
from harness.processes import LOOPBACK
from harness.waiting import PATIENCE, wait_for_value, wait_until
from harness.web import Reply

MIB = 2**20
HEAD = b"POST /events/payments HTTP/1.1\r\nHost: inbox\r\n"


@pytest.fixture
def inbox(inbox):
    inbox.add_source()
    inbox.add_command(name="plain")
    return inbox


def sized(event_id, size):
    return encode(
        {"id": event_id, "text": "x" * (size - len(encode({"id": event_id, "text": ""})))}
    )


def nested(event_id, depth):
    return b'{"id": "%s", "a": %s%s}' % (event_id, b"[" * (depth - 1), b"]" * (depth - 1))


def open_with(inbox, data):
    connection = socket.create_connection((LOOPBACK, inbox.port), PATIENCE)
    connection.sendall(data)
    return connection


def status_on(connection):
    with connection, http.client.HTTPResponse(connection) as response:
        response.begin()
        headers = {name.lower(): value for name, value in response.getheaders()}
        reply = Reply(response.read(), headers, response.status)
    openapi.check_reply("POST", "/events/payments", reply)
    return reply.status


def test_the_size_of_a_body(inbox, lockstep):
    lockstep.start()

    assert inbox.post(sized("full", 4 * MIB)).status == 202
    assert inbox.post(sized("over", 4 * MIB + 1)).status == 413
    assert inbox.post(sized("far over", 16 * MIB)).status == 413
    assert inbox.post(iter([b" " * MIB] * 8)).status == 413
    assert inbox.post(None, {"Content-Length": str(2**40)}).status == 413
    assert inbox.command(sized("over", 5 * MIB), name="plain").status == 413
    assert inbox.command(sized("large", 2 * MIB - 100), name="plain").status == 200
    assert inbox.command(sized("full", 4 * MIB), name="plain").status in (200, 413, 422)

    inbox.wait_for_all(1)


def test_the_size_of_headers_and_the_depth_of_json(inbox, lockstep):
    lockstep.start()

    assert inbox.post({"id": "under"}, {"Cookie": "x" * 31_000}).status == 202
    assert inbox.post({"id": "long"}, {"Cookie": "x" * MIB}).status == 400
    assert inbox.post({"id": "many"}, {f"X-{n}": "x" for n in range(20_000)}).status == 400

    assert inbox.post(nested(b"deep", 64)).json["status"] == "pending"
    assert inbox.post({"id": "brackets", "text": "[" * 1000}).json["status"] == "pending"
    assert inbox.command(nested(b"deep", 64), name="plain").status == 200
    for depth in (65, 1_000_000):
        assert inbox.post(nested(b"deeper", depth)).status == 422
        assert inbox.command(nested(b"deeper", depth), name="plain").status == 422

    inbox.wait_for_all(3)


def test_a_request_that_is_not_http_is_refused(inbox, lockstep):
    lockstep.start()
    body = b'\r\n{"id": "e1"}'

    for request in (
        b"hello\r\n\r\n",
        HEAD + b"no colon\r\n" + body,
        HEAD + b"Content-Length: -12\r\n" + body,
        HEAD + b"Content-Length: 12x\r\n" + body,
        HEAD + b"Content-Length: 12\r\nContent-Length: 2\r\n" + body,
        HEAD + b"Content-Length : 12\r\n" + body,
        HEAD + b"Transfer-Encoding: gzip, chunked\r\n\r\nc" + body + b"\r\n0\r\n\r\n",
        HEAD.replace(b"POST", b"TRACE") + b"Content-Length: 12\r\n" + body,
    ):
        assert status_on(open_with(inbox, request)) == 400, request
    # libevent does not tell a broken chunk from one that is too long.
    broken_chunk = HEAD + b"Transfer-Encoding: chunked\r\n\r\nxyz" + body + b"\r\n0\r\n\r\n"
    assert status_on(open_with(inbox, broken_chunk)) in (400, 413)
    open_with(inbox, HEAD + b"Content-Length: 13\r\n" + body).close()

    inbox.store("e1")


def test_a_slow_sender_has_until_the_timeout_however_steady(inbox, lockstep):
    inbox.configure(request_timeout="2s")
    lockstep.start()
    started = time.monotonic()
    in_headers = open_with(inbox, HEAD)
    in_body = open_with(inbox, HEAD + b"Content-Length: 12\r\n\r\n{")
    in_time = open_with(inbox, HEAD + b"Content-Length: 12\r\n\r\n{")
    silent = open_with(inbox, b"")
    dripping = inbox.send("POST", "/events/payments", headers={"Content-Length": "100000"})

    inbox.store("e1")
    in_time.sendall(b'"id": "e2"}')
    wait_until(lambda: dripping.answered() or dripping.connection.send(b" "), "the timeout")

    assert time.monotonic() - started >= 1.9
    assert dripping.reply().status == 408
    assert [status_on(each) for each in (in_headers, in_body, in_time)] == [408, 408, 202]
    with silent:
        assert silent.recv(12) in (b"", b"HTTP/1.1 408")


def test_the_request_timeout_does_not_cut_a_wait_short(inbox, lockstep, paid, submission, wizard):
    inbox.configure(request_timeout="1s")
    body = submission(Receive(paid))
    lockstep.start()

    assert inbox.command(body, prefer(2)).status == 202


def test_the_number_of_connections(inbox, lockstep):
    inbox.configure(max_connections=20)
    lockstep.start()

    with ExitStack() as held:
        for n in range(20):
            connection = held.enter_context(closing(inbox.connect()))
            connection.request("POST", "/events/payments", encode({"id": f"e{n}"}))
            assert Reply.read(connection).status == 202
        surplus = [inbox.send("POST", "/events/payments", {"id": "over"}) for _ in range(100)]
        assert {call.reply().status for call in surplus} == {503}

    wait_for_value(lambda: inbox.post({"id": "over"}).status, 202)


def test_the_number_of_waiters(inbox, lockstep, paid, pay, submission, wizard):
    inbox.configure(max_waiters=5)
    body = submission(Receive(paid), UserTask("review"))
    lockstep.start()
    pending = inbox.command(body, prefer(0))
    waiters = [inbox.follow(pending, prefer(55)) for _ in range(5)]
    inbox.wait_for_waiters(5)

    surplus = [inbox.follow(pending, headers) for headers in (prefer(55), STREAM) * 20]

    assert {call.reply().status for call in surplus} == {503}
    inbox.store("e1")
    waiters.pop().connection.close()
    inbox.wait_for_waiters(4)
    waiters.append(inbox.follow(pending, prefer(55)))
    inbox.wait_for_waiters(5)
    pay()
    assert [call.reply().status for call in waiters] == [201] * 5


def test_a_proxy_that_keeps_http_10_alive_gets_a_whole_stream(inbox, lockstep, submission, wizard):
    body = submission(UserTask("review"))
    lockstep.start()
    connection = inbox.connect()
    connection._http_vsn, connection._http_vsn_str = 10, "HTTP/1.0"
    wait = inbox.command(body, prefer(0)).headers["location"]

    connection.request("GET", wait, headers=STREAM | {"Connection": "keep-alive"})

    assert list(Call(connection, "GET", wait).events())[-1]["state"] == "user_task"
