"""The systems that the shop works with: a web service, and a worker and a scanner behind Kafka."""

import contextlib
import itertools
import json
import logging
import random
import threading
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from harness.kafka import PARTITIONS, Topic
from harness.loopback import LoopbackServer, Request, json_reply
from harness.web import Reply

TOPICS = ("announcements", "labels", "results", "scans")
SHELVES = [f"shelf-{number}" for number in range(8)]
REPEATS = 0.1  # The share of what a partner or a caller sends twice.


def _result(job: dict) -> dict:
    """A new token each time, so that it shows which of two answers the engine got."""
    variables = {"previous": job["variables"]["token"], "token": str(uuid.uuid4())}
    return {"taskId": job["taskId"], "status": "COMPLETED", "variables": variables}


class Partner(LoopbackServer):
    """Does the job `weigh`, and receives announcements. While `mute` it acts and hangs up."""

    def __init__(self) -> None:
        self.mute = False
        self.announcements: list[tuple[str, dict]] = []
        super().__init__()

    def answer(self, request: Request) -> Reply | None:
        body = json.loads(request.body)
        if request.target == "/hook":
            self.announcements.append((request.headers["Idempotency-Key"], body))
        if self.mute:
            return None
        return json_reply(200, _result(body) if request.target == "/weigh" else {})


class KafkaPartners:
    """`scans` has the (shelf, number) of each scan that Kafka has acknowledged."""

    def __init__(self, topics: dict[str, Topic], seed: int) -> None:
        self.scans: set[tuple[str, int]] = set()
        self._seed = seed
        self._settings = {
            "bootstrap.servers": topics["scans"].brokers,
            "reconnect.backoff.max.ms": 500,
            "logger": logging.getLogger(__name__),
        }
        logging.getLogger(__name__).disabled = True

    def _producer(self) -> Producer:
        return Producer(self._settings | {"enable.idempotence": True})

    def label(self, over: threading.Event) -> None:
        chance = random.Random(f"{self._seed} labels")
        producer = self._producer()
        settings = self._settings | {"group.id": "labeller", "enable.auto.commit": False}
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.assign(
                [TopicPartition("labels", each, OFFSET_BEGINNING) for each in range(PARTITIONS)]
            )
            while not over.is_set():
                record = consumer.poll(0.2)
                producer.poll(0)
                if record and not record.error():
                    for _ in range(1 + (chance.random() < REPEATS)):
                        result = _result(json.loads(record.value()))
                        producer.produce("results", json.dumps(result), record.key())

    def scan(self, closing: threading.Event) -> None:
        chance = random.Random(f"{self._seed} scans")
        producer = self._producer()
        for number in itertools.count():
            if closing.wait(0.4):
                break
            shelf = chance.choice(SHELVES[:2])
            body = json.dumps({"id": f"scan-{number}", "shelf": shelf, "number": number})
            for _ in range(1 + (chance.random() < REPEATS)):
                producer.produce("scans", body, shelf, on_delivery=self._note_scan)
            producer.poll(0)
        if producer.flush(120):
            raise RuntimeError("Kafka did not take every scan")

    def _note_scan(self, error: object, record) -> None:
        if error:
            raise RuntimeError(f"Kafka refused a scan: {error}")
        scan = json.loads(record.value())
        self.scans.add((scan["shelf"], scan["number"]))
