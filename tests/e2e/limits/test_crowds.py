"""More requests than the inbox may hold: the surplus gets a 503, and the rest are served."""

import resource
import select
import socket
from collections import Counter
from contextlib import ExitStack

import pytest

from e2e.support.inbox import TOKEN, encode
from harness.processes import LOOPBACK
from harness.waiting import PATIENCE, wait_for_value, wait_until

MIB = 2**20


class Crowd:
    """Plain sockets, since there are thousands."""

    def __init__(self, connections):
        self._connections = connections
        self._readable = select.poll()
        for connection in connections:
            self._readable.register(connection, select.POLLIN)

    def send(self, message):
        """`message` makes the bytes from a connection's number."""
        for n, connection in enumerate(self._connections):
            connection.sendall(message(n))

    def answered(self):
        return len(self._readable.poll(0))

    def statuses(self):
        return Counter(int(each.recv(4096).split()[1]) for each in self._connections)


@pytest.fixture
def gather(inbox):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as opened:

        def connect():
            return opened.enter_context(socket.create_connection((LOOPBACK, inbox.port), PATIENCE))

        yield lambda count: Crowd([connect() for _ in range(count)])


def post(target, body, *headers):
    lines = [f"POST {target} HTTP/1.1", "Host: inbox", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def open_after_a_refusal(gate, calls):
    wait_until(lambda: any(call.answered() for call in calls), "a refusal")
    gate.open()
    return [call.reply().status for call in calls]


@pytest.mark.bulky
def test_the_bytes_of_events_that_wait_to_be_stored(gate, gather, inbox, lockstep):
    inbox.hold_commits()
    lockstep.start()
    crowd = gather(26)
    # A commit is held only until its deadline, so the bodies travel before it.
    text = "x" * (3 * MIB)
    crowd.send(lambda n: post("/events/payments", encode({"id": f"e{n}", "text": text}))[:-1])

    crowd.send(lambda _: b"}")

    wait_until(crowd.answered, "a refusal")
    gate.open()
    statuses = crowd.statuses()
    assert set(statuses) == {202, 503}
    assert 15 <= statuses[202] == sum(inbox.statuses().values())


def test_the_bytes_of_commands_that_wait_to_be_run(app, gate, inbox, lockstep):
    lockstep.start()
    calls = [inbox.begin({"text": "x" * (2 * MIB - 100)}) for _ in range(60)]

    statuses = open_after_a_refusal(gate, calls)

    assert set(statuses) == {200, 503}
    assert 31 <= statuses.count(200) == app.effects()


@pytest.mark.bulky
def test_the_number_of_events_that_wait_to_be_stored(gate, gather, inbox, lockstep):
    inbox.configure(max_connections=11_000)
    inbox.hold_commits()
    lockstep.start()
    crowd = gather(10_500)
    first = inbox.send("POST", "/events/payments", {"id": "first"})
    gate.wait_for()

    crowd.send(lambda n: post("/events/payments", encode({"id": f"e{n}"})))

    wait_for_value(crowd.answered, 500)
    gate.open()
    assert (first.reply().status, crowd.statuses()) == (202, {202: 10_000, 503: 500})
    assert sum(inbox.statuses().values()) == 10_001


def test_the_number_of_commands_that_wait_to_be_run(app, gate, gather, lockstep):
    lockstep.start()
    crowd = gather(3000)
    bearer = f"Authorization: Bearer {TOKEN}"

    crowd.send(lambda n: post("/commands/submit", b"{}", bearer, f"Idempotency-Key: {n}"))

    wait_for_value(crowd.answered, 1000)
    gate.open()
    assert crowd.statuses() == {200: 2000, 503: 1000}
    assert app.effects() == 2000


def test_the_bytes_of_requests_that_are_still_arriving(gather, inbox, lockstep):
    lockstep.start()
    request = post("/commands/submit", b" " * (4 * MIB - 1000))
    fitting, surplus = gather(32), gather(20)

    fitting.send(lambda _: request[:-1])
    inbox.store("before")
    assert fitting.answered() == 0
    surplus.send(lambda _: request[:-1])

    wait_until(lambda: fitting.answered() + surplus.answered() >= 20, "the refusals")
    inbox.store("small", text="x" * 60_000)
    for crowd in (fitting, surplus):
        crowd.send(lambda _: request[-1:])
    assert set(fitting.statuses() + surplus.statuses()) == {401, 503}
