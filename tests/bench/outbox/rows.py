"""What is measured, what it is held against, and the ratio that Lockstep aims for."""

from dataclasses import dataclass

from bench.ratios import Row, Trial, p95


@dataclass(frozen=True)
class Commits(Trial):
    clients: int
    script: str
    delivering: bool = False


def _commits(clients: int) -> tuple[Commits, Commits, Commits]:
    who = "1 client" if clients == 1 else f"{clients} clients"
    return (
        Commits(f"plain insert, {who}", "commits/s", clients, "insert"),
        Commits(f"enqueue, {who}", "commits/s", clients, "enqueue"),
        Commits(f"enqueue while delivering, {who}", "commits/s", clients, "enqueue", True),
    )


def plain_inserts(clients: int) -> Commits:
    return _commits(clients)[0]


INSERT_1, ENQUEUE_1, LIVE_1 = _commits(1)
INSERT_32, ENQUEUE_32, LIVE_32 = _commits(32)
LATENCY = Trial("commit to engine call", "ms")
EMPTY = Trial("empty outbox", "events/s")
WAITING = Trial("rows waiting on another key", "events/s")
FINISHED = Trial("finished rows", "events/s")
LONG_TRANSACTION = Trial("long-running transaction", "events/s")
HOT_KEY = Trial("one hot key", "events/s")

LATENCY_LIMIT_MS = 5
MOST = 0.8  # Of a rate, for it to count as kept.

ROWS = [
    Row("enqueue-1", ENQUEUE_1, INSERT_1, MOST),
    Row("live-1", LIVE_1, INSERT_1, MOST),
    Row("enqueue-32", ENQUEUE_32, INSERT_32, MOST),
    Row("live-32", LIVE_32, INSERT_32, MOST),
    Row("latency", LATENCY, LATENCY_LIMIT_MS, 1),
    Row("latency-p95", LATENCY, LATENCY_LIMIT_MS, 1, p95),
    Row("waiting", WAITING, EMPTY, MOST),
    Row("finished", FINISHED, EMPTY, MOST),
    Row("long-transaction", LONG_TRANSACTION, EMPTY, MOST),
    Row("hot-key", HOT_KEY, EMPTY, None),
]
