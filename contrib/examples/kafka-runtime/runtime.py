"""A connector runtime: it reads jobs from one Kafka topic and writes their results to another."""

import argparse
import contextlib
import json
import logging
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

Json = dict[str, Any]


def charge(job: Json) -> Json:
    if job["variables"]["amount"] > 1000:
        return {"status": "BPMN_ERROR", "errorCode": "DECLINED", "errorMessage": "over the limit"}
    # A job can come twice. Give its key to the payment provider, which then charges once.
    return {"status": "COMPLETED", "variables": {"receipt": f"receipt-{job['idempotencyKey']}"}}


CONNECTORS = {("payments", "charge"): charge}


def answer(job: Json) -> Json:
    connector = CONNECTORS.get((job["connector"], job["action"]))
    if not connector:
        return {"status": "FAILED", "failureMessage": "no such connector or action", "retries": 0}
    try:
        return connector(job)
    except Exception as error:
        return {"status": "FAILED", "failureMessage": repr(error), "retries": job["retries"] - 1}


def stop_if_lost(error: KafkaError | None, _: object) -> None:
    if error:
        raise KafkaException(error)


def serve(settings: Json, jobs: str, results: str) -> None:
    producer = Producer({"enable.idempotence": True, "linger.ms": 0, **settings})
    offsets = {"auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    consumer = Consumer({"group.id": "connector-runtime", **settings, **offsets})
    consumer.subscribe([jobs])
    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            logging.warning("%s", record.error())
            continue
        try:
            job = json.loads(record.value() or b"")
            result = {"taskId": job["taskId"], **answer(job)}
        except ValueError, TypeError, KeyError:
            logging.warning("offset %s of %s is not a job", record.offset(), record.topic())
        else:
            producer.produce(results, json.dumps(result), job["taskId"], on_delivery=stop_if_lost)
            producer.flush()
        # Only now, so that after a crash the job comes again.
        with contextlib.suppress(KafkaException):  # Its partition has gone to another member.
            consumer.store_offsets(record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers")
    parser.add_argument("jobs", help="a topic, or a regular expression that begins with ^")
    parser.add_argument("results")
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE", help="for librdkafka")
    options = parser.parse_args()
    settings = dict(each.split("=", 1) for each in options.settings)
    serve({"bootstrap.servers": options.brokers, **settings}, options.jobs, options.results)


if __name__ == "__main__":
    main()
