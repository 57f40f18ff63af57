"""What is measured, what it is held against, and the ratio that Lockstep aims for."""

from dataclasses import dataclass
from typing import Literal

from bench.outbox.rows import plain_inserts
from bench.ratios import Row, Trial

Kind = Literal["kafka", "amqp"]


@dataclass(frozen=True)
class Publishing:
    """Events on as many keys, a thousand to a transaction or, as a `burst`, all in one."""

    kind: Kind
    by_debezium: bool = False
    burst: bool = False


@dataclass(frozen=True)
class Consuming:
    kind: Kind


@dataclass(frozen=True)
class Figure(Trial):
    """A run gives two figures, and this is the first or the second."""

    run: Publishing | Consuming
    second: bool = False


def _out(title: str, run: Publishing) -> tuple[Figure, Figure]:
    return Figure(title, "events/s", run), Figure(f"{title}, PSS", "MB", run, second=True)


def _in(title: str, kind: Kind) -> tuple[Figure, Figure]:
    return (
        Figure(f"stored from {title}", "events/s", Consuming(kind)),
        Figure(f"handled from {title}", "events/s", Consuming(kind), second=True),
    )


KAFKA_OUT, KAFKA_MEMORY = _out("to Kafka", Publishing("kafka"))
DEBEZIUM, DEBEZIUM_MEMORY = _out("Debezium", Publishing("kafka", by_debezium=True))
KAFKA_BURST, _ = _out("to Kafka, one commit", Publishing("kafka", burst=True))
DEBEZIUM_BURST, _ = _out("Debezium, one commit", Publishing("kafka", by_debezium=True, burst=True))
AMQP_OUT, _ = _out("to RabbitMQ", Publishing("amqp"))
KAFKA_IN, KAFKA_HANDLED = _in("Kafka", "kafka")
AMQP_IN, AMQP_HANDLED = _in("RabbitMQ", "amqp")
SQL_JOBS = Trial("SQL handler", "jobs/s")
DISPATCH = Trial("dispatch through Kafka", "jobs/s")

ROWS = [
    Row("kafka-out", KAFKA_OUT, DEBEZIUM, 1),
    Row("kafka-memory", KAFKA_MEMORY, DEBEZIUM_MEMORY, 10, less_is_better=True),
    Row("kafka-burst", KAFKA_BURST, DEBEZIUM_BURST, None),
    Row("amqp-out", AMQP_OUT, KAFKA_OUT, None),
    Row("kafka-in", KAFKA_IN, plain_inserts(8), None),
    Row("kafka-handled", KAFKA_HANDLED, SQL_JOBS, None),
    Row("amqp-in", AMQP_IN, plain_inserts(8), None),
    Row("amqp-handled", AMQP_HANDLED, SQL_JOBS, None),
    Row("dispatch", DISPATCH, SQL_JOBS, None),
]
