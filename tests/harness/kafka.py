"""A real Kafka of one node on loopback, and its topics."""

import contextlib
import functools
import logging
import operator
import socket
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from harness import CHECKOUT, maven
from harness.broker import PASSWORD, TLS_HOST, USER, Address, Mailbox, Message, Server
from harness.camunda7 import QUICK_JVM
from harness.processes import LOOPBACK
from harness.waiting import PATIENCE, wait_until

SOURCE = CHECKOUT / "tests/fixtures/kafka"
PARTITIONS = 3

_PROTOCOLS = {"plain": "PLAINTEXT", "tls": "SSL", "sasl": "SASL_SSL", "bare": "SASL_PLAINTEXT"}
_SCRAMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_SECURITY = "org.apache.kafka.common.security"


class Kafka(Server):
    """Its ports are "plain", "tls", "sasl" (over TLS) and "bare" (SASL without TLS)."""

    def __init__(self, jvm_options: Sequence[str] = QUICK_JVM) -> None:
        super().__init__([*_PROTOCOLS, "controller"], key_password="opens-the-key")
        self._jvm_options = jvm_options
        self._config = self.home / "server.properties"

    def _listener_settings(self) -> dict[str, object]:
        ports = self.address.ports
        hosts = {name: TLS_HOST if "SSL" in kind else LOOPBACK for name, kind in _PROTOCOLS.items()}
        protocols = _PROTOCOLS | {"controller": "PLAINTEXT"}
        return {
            "listeners": ",".join(f"{name}://{LOOPBACK}:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(
                f"{name}://{hosts.get(name, LOOPBACK)}:{port}" for name, port in ports.items()
            ),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "PLAIN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{LOOPBACK}:{ports['controller']}",
        }

    def _security_settings(self) -> dict[str, object]:
        keystore = self.home / "keystore.pem"
        own = self._certificate
        keystore.write_text(own.key_file.read_text() + own.cert_file.read_text())
        logins = {
            "PLAIN": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            **dict.fromkeys(_SCRAMS, "scram.ScramLoginModule required;"),
        }
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.address.tls["ca_file"],
            "listener.name.tls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins),
            **{
                f"listener.name.{name}.{mechanism.lower()}.sasl.jaas.config": f"{_SECURITY}.{login}"
                for name in ("sasl", "bare")
                for mechanism, login in logins.items()
            },
        }

    def _initialise(self) -> None:
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.home / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "num.network.threads": 1,
            "log.cleaner.dedupe.buffer.size": 2**21,
            # Groups form at once, and a killed member or broker is soon forgotten.
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 1000,
            "broker.session.timeout.ms": 6000,
            **self._listener_settings(),
            **self._security_settings(),
        }
        lines = (f"{name}={value}\n" for name, value in settings.items())
        self._config.write_text("".join(lines))
        options = ["--config", str(self._config), "--cluster-id", "LockstepTestsKafka0001"]
        options += [f"--add-scram={each}=[name={USER},password={PASSWORD}]" for each in _SCRAMS]
        if self._java("kafka.tools.StorageTool", "format", *options).wait() != 0:
            raise RuntimeError(f"Kafka's storage was not formatted:\n{self.log.read_text()}")

    def _java(self, *arguments: str) -> subprocess.Popen[bytes]:
        options = [*self._jvm_options, f"-Djava.io.tmpdir={self.home}"]
        options += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        return self._spawn(["java", *options, "-cp", maven.build(SOURCE), *arguments])

    def _launch(self) -> subprocess.Popen[bytes]:
        return self._java("kafka.Kafka", str(self._config))

    def _answers(self) -> bool:
        """Asking about a group also starts the coordinator of groups, which takes a moment."""
        try:
            socket.create_connection((LOOPBACK, self.address.ports["plain"])).close()
            Topic(self.address, "nobody").members()
        except ConnectionError, TimeoutError, KafkaException:
            return False
        return True


class Topic(Mailbox):
    """Its source reads as the consumer group `group`, at first the topic's own name."""

    def __init__(self, address: Address, name: str) -> None:
        super().__init__(name)
        self.brokers = f"{LOOPBACK}:{address.ports['plain']}"
        self.group = name
        self._client_settings: dict[str, Any] = {
            "bootstrap.servers": self.brokers,
            "reconnect.backoff.max.ms": 200,
            "logger": logging.getLogger(__name__),
        }
        self._next = [0] * PARTITIONS

    @property
    def as_destination(self) -> dict[str, object]:
        return {"type": "kafka", "brokers": self.brokers, "topic": self.name}

    @property
    def as_source(self) -> dict[str, object]:
        return self.as_destination | {"group": self.group}

    @functools.cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self._client_settings)

    def create(self, **settings: str) -> None:
        topic = NewTopic(self.name, PARTITIONS, 1, config=settings)
        self.admin.create_topics([topic])[self.name].result(PATIENCE)
        self.ends()

    def send(self, messages: Iterable[Message]) -> None:
        """The properties are `partition` and `timestamp`."""
        failures: list[object] = []
        settings = {
            "max.in.flight": 1,
            "partitioner": "murmur2_random",  # As the Java client has it.
            "message.max.bytes": 2**24,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
        producer = Producer(self._client_settings | settings)
        producer.list_topics(self.name, PATIENCE)
        for each in messages:
            headers = list(each.headers.items())
            producer.produce(self.name, each.body, each.key, headers=headers, **each.properties)
        if producer.flush(PATIENCE) or failures:
            raise RuntimeError(f"Kafka did not take every record: {failures[:3]}")

    def _partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(PARTITIONS)]

    def ends(self) -> list[int]:
        """The number of records in each partition, once each has a leader."""
        return wait_until(self._ask_for_ends, f"the partitions of {self.name}")

    def _ask_for_ends(self) -> list[int] | None:
        asked: dict[TopicPartition, Any] = dict.fromkeys(self._partitions(), OffsetSpec.latest())
        answers = self.admin.list_offsets(asked, request_timeout=PATIENCE)
        try:
            ends = {each.partition: answer.result().offset for each, answer in answers.items()}
        except KafkaException:
            del self.admin  # One that has seen the broker die may never find a leader again.
            return None
        return [ends[number] for number in range(PARTITIONS)]

    def count(self) -> int:
        return sum(self.ends())

    def unacknowledged(self) -> int:
        """Kafka can tell this while the source runs, too."""
        asked = [ConsumerGroupTopicPartitions(self.group, self._partitions())]
        answer = self.admin.list_consumer_group_offsets(asked)[self.group].result(PATIENCE)
        return self.count() - sum(max(each.offset, 0) for each in answer.topic_partitions)

    def members(self) -> dict[str, set[int]]:
        """The partitions that each member of the group reads, by its client id."""
        group = self.admin.describe_consumer_groups([self.group])[self.group].result(PATIENCE)
        return {
            member.client_id: {each.partition for each in member.assignment.topic_partitions}
            for member in group.members
        }

    def _take(self) -> list[Message]:
        ends, taken = self.ends(), []
        if ends == self._next:
            return []
        settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        with contextlib.closing(Consumer(self._client_settings | settings)) as consumer:
            consumer.assign([TopicPartition(self.name, *each) for each in enumerate(self._next)])
            while any(map(operator.lt, self._next, ends, strict=True)):
                record = consumer.poll(PATIENCE)
                if record is None or record.error():
                    raise RuntimeError(f"{self.name} cannot be read: {record and record.error()}")
                taken.append(message := _message_of(record))
                self._next[message.properties["partition"]] = message.properties["offset"] + 1
        return taken


def _message_of(record: Any) -> Message:
    key = record.key()
    return Message(
        record.value(),
        key and key.decode(errors="surrogateescape"),
        {name: value and value.decode() for name, value in record.headers() or []},
        {
            "partition": record.partition(),
            "offset": record.offset(),
            "timestamp": record.timestamp()[1],
        },
    )
