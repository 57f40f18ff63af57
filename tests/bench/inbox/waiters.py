"""Callers that start a process and wait for its first user task, each on its own connection."""

import json
import random
import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

from bench.inbox.server import TOKEN, Inbox
from bench.outbox.relay import PATIENCE_SECONDS, wait_for_arrivals
from bench.usage import pss_megabytes
from bench.work import MismatchError
from harness.processes import LOOPBACK
from harness.waiting import wait_for_value
from harness.web import Reply

WAVE = 250  # Commands that come at the same moment.
# So that a task falls anywhere between two of the reconciler's looks.
PAUSE_SECONDS = (0.05, 0.15)
MEMORY_SAMPLES = 5


class Waiters:
    """The engine numbers instances as they arrive, so each call of `add` gets the next numbers."""

    def __init__(self, inbox: Inbox, connections: ExitStack) -> None:
        self._inbox = inbox
        self._connections = connections
        self._waiting: dict[int, HTTPConnection] = {}
        self._answers: dict[int, Reply] = {}

    def add(self, count: int) -> range:
        """Returns the new numbers, once the engine has started an instance for each."""
        first = len(self._waiting) + len(self._answers) + 1
        numbers = range(first, first + count)
        for start in range(0, count, WAVE):
            wave = numbers[start : start + WAVE]
            self._waiting |= {number: self._send(number) for number in wave}
            wait_for_arrivals(self._inbox.engine, wave[-1])
        return numbers

    def _send(self, number: int) -> HTTPConnection:
        connection = HTTPConnection(LOOPBACK, self._inbox.port, timeout=PATIENCE_SECONDS)
        self._connections.enter_context(closing(connection))
        headers = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "Idempotency-Key": f"start-{number}",
            "Prefer": f"wait={PATIENCE_SECONDS}",
        }
        body = json.dumps({"orderId": f"order-{number}"}).encode()
        connection.request("POST", "/commands/bench", body, headers)
        return connection

    def answer(self, numbers: range) -> float:
        """Has the engine show their tasks. Returns the seconds from then to the last answer."""
        shown_at = self._inbox.engine.show_tasks(numbers)
        self._answers |= {number: Reply.read(self._waiting.pop(number)) for number in numbers}
        return time.monotonic() - shown_at

    def check(self) -> None:
        query = "select business_id, instance_id from lockstep.instances"
        instances = dict(self._inbox.database.rows(query))
        for number, reply in self._answers.items():
            if reply.status != 201 or reply.json["instanceId"] != instances[f"order-{number}"]:
                raise MismatchError(f"the waiter for order-{number} got {reply}")
        if len({reply.json["taskId"] for reply in self._answers.values()}) != len(instances):
            raise MismatchError("the waiters did not get one task each")


@contextmanager
def crowd(inbox: Inbox, size: int) -> Iterator[Waiters]:
    """`size` callers wait throughout. Raises unless every caller gets its own task in the end."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as connections:
        waiters = Waiters(inbox, connections)
        numbers = waiters.add(size)
        wait_for_value(lambda: inbox.lockstep.metric("lockstep_waiters"), size)
        yield waiters
        if numbers:
            waiters.answer(numbers)
        waiters.check()


def answer_milliseconds(inbox: Inbox, answers: int, others: int) -> list[float]:
    with crowd(inbox, others) as waiters:
        return [1000 * _seconds_to_answer(waiters) for _ in range(answers)]


def _seconds_to_answer(waiters: Waiters) -> float:
    numbers = waiters.add(1)
    time.sleep(random.uniform(*PAUSE_SECONDS))
    return waiters.answer(numbers)


def megabytes(inbox: Inbox, size: int) -> float:
    """The most that lockstepd and its children take together, over several of the looks."""
    samples = []
    with crowd(inbox, size):
        for _ in range(MEMORY_SAMPLES):
            time.sleep(random.uniform(*PAUSE_SECONDS))
            samples.append(pss_megabytes(inbox.lockstep.process.pid))
    return max(samples)
