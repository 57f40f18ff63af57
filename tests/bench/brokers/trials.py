"""Runs each trial on a fresh copy of the database, and on topics or a queue of its own."""

import itertools
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from bench import endless, workers
from bench.brokers import consuming, dispatch, publishing
from bench.brokers.debezium import Debezium, run_debezium
from bench.brokers.rows import DISPATCH, Consuming, Figure, Kind, Publishing
from bench.outbox.commits import commits_a_second
from bench.outbox.rows import Commits
from bench.ratios import Trial
from bench.work import Template
from harness.broker import Mailbox
from harness.kafka import Kafka, Topic
from harness.models import Dialect
from harness.rabbitmq import Queue, RabbitMQ

PER_TRANSACTION = 1000
BROKER_JVM = ("-XX:+UseParallelGC", "-Xmx1g")


@dataclass(frozen=True)
class Sizes:
    seconds: float = 4
    kafka_events: int = 200_000
    amqp_events: int = 50_000
    inbound_events: int = 30_000


class Trials:
    """The brokers and Debezium start when first needed, and run as long as `servers`."""

    def __init__(
        self, template: Template, prefix: Path, sizes: Sizes, servers: ExitStack, warm_up: float
    ) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes
        self._servers = servers
        self._warm_up = warm_up
        self._names = (f"bench-{number}" for number in itertools.count())
        self._unused: dict[tuple[Dialect, Publishing | Consuming], dict[bool, float]] = {}

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises unless each event arrived once, and each job or event had its effect."""
        if isinstance(trial, Figure):
            unused = self._unused.setdefault((dialect, trial.run), {})
            if trial.second not in unused:
                unused[False], unused[True] = self._run(trial.run)
            return [unused.pop(trial.second)]
        if isinstance(trial, Commits):
            with self._template.copy() as database:
                return [commits_a_second(database, trial, self._sizes.seconds)]
        worker: workers.Worker = partial(workers.run_lockstep, self._prefix, "lockstep")
        if trial == DISPATCH:
            worker = partial(dispatch.run_loop, self._prefix, self._topic(), self._topic())
        return [
            endless.jobs_a_second(self._template, worker, dialect, 0, self._sizes.seconds).figure
        ]

    def _run(self, run: Publishing | Consuming) -> tuple[float, float]:
        sizes = self._sizes
        if isinstance(run, Consuming):
            with self._template.copy() as database:
                mailbox = self._mailbox(run.kind)
                return consuming.stored_and_handled(
                    self._prefix, database, mailbox, sizes.inbound_events
                )
        events = sizes.kafka_events if run.kind == "kafka" else sizes.amqp_events
        batch = events if run.burst else PER_TRANSACTION
        if run.by_debezium:
            return self._route(self._debezium, events, batch)
        mailbox = self._mailbox(run.kind)
        with (
            self._template.copy() as database,
            publishing.run_lockstep(self._prefix, database, mailbox) as relay,
        ):
            return publishing.rate_and_memory(relay, mailbox, events, batch)

    def _route(self, debezium: Debezium, events: int, batch: int) -> tuple[float, float]:
        with debezium.run(topic := self._topic()) as relay:
            return publishing.rate_and_memory(relay, topic, events, batch)

    def _mailbox(self, kind: Kind) -> Mailbox:
        if kind == "kafka":
            return self._topic()
        queue = Queue(self._rabbitmq.address, next(self._names))
        queue.create()
        return queue

    def _topic(self) -> Topic:
        topic = Topic(self._kafka.address, next(self._names))
        topic.create(**{"message.timestamp.type": "LogAppendTime"})
        return topic

    @cached_property
    def _kafka(self) -> Kafka:
        return self._servers.enter_context(Kafka(BROKER_JVM))

    @cached_property
    def _rabbitmq(self) -> RabbitMQ:
        return self._servers.enter_context(RabbitMQ())

    @cached_property
    def _debezium(self) -> Debezium:
        debezium = self._servers.enter_context(run_debezium(self._template.postgres))
        print(f"Warming Debezium and Kafka for {self._warm_up:g} s", flush=True)
        warm_at = time.monotonic() + self._warm_up
        while time.monotonic() < warm_at:
            self._route(debezium, self._sizes.kafka_events, PER_TRANSACTION)
        return debezium
