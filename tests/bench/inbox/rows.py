"""What is measured, what it is held against, and the ratio that Lockstep aims for."""

from dataclasses import dataclass

from bench.outbox.rows import plain_inserts
from bench.ratios import Row, Trial, p95


@dataclass(frozen=True)
class Events(Trial):
    connections: int
    handling: bool = False


EVENTS_8 = Events("signed events, 8 connections", "events/s", 8)
EVENTS_32 = Events("signed events, 32 connections", "events/s", 32)
HANDLED_32 = Events("signed events while handling, 32 connections", "events/s", 32, handling=True)
ANSWER = Trial("task to answer", "ms")
CROWDED_ANSWER = Trial("task to answer, among many waiters", "ms")
MEMORY = Trial("PSS with many waiters", "MB")

ANSWER_LIMIT_MS = 150
MEMORY_LIMIT_MB = 50

ROWS = [
    Row("events-8", EVENTS_8, plain_inserts(8), 1),
    Row("events-32", EVENTS_32, plain_inserts(32), 1),
    Row("handled-32", HANDLED_32, plain_inserts(32), 1),
    Row("answer", ANSWER, ANSWER_LIMIT_MS, 1),
    Row("answer-p95", ANSWER, ANSWER_LIMIT_MS, 1, p95),
    Row("crowded-p95", CROWDED_ANSWER, ANSWER_LIMIT_MS, 1, p95),
    Row("waiters", MEMORY, MEMORY_LIMIT_MB, 1),
]
