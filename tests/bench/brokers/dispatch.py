"""Jobs that go to a topic and come back from another; `apply` then does the SQL handler's work."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from confluent_kafka import Consumer, Producer

from bench.work import HANDLER, JOB_TYPE
from bench.workers import POOL, Assignment, run_lockstepd
from harness.kafka import Topic
from harness.lockstep import Sections


def _complete_all(jobs: Topic, results: Topic, done: threading.Event) -> None:
    """A connector runtime that does no work, so that the figure is Lockstep's."""
    brokers = {"bootstrap.servers": jobs.brokers}
    producer = Producer({**brokers, "linger.ms": 1})
    settings = {**brokers, "group.id": jobs.name, "auto.offset.reset": "earliest"}
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([jobs.name])
        while not done.is_set():
            for record in consumer.consume(1000, 0.005):
                task = json.loads(record.value() or b"")["taskId"]
                result = json.dumps({"taskId": task, "status": "COMPLETED"})
                producer.produce(results.name, result, task)
            producer.poll(0)


@contextmanager
def run_loop(prefix: Path, jobs: Topic, results: Topic, assignment: Assignment) -> Iterator[int]:
    sections: Sections = {
        "database": {"conninfo": assignment.database.conninfo, "pool": POOL},
        "engine": {"type": assignment.dialect, "url": assignment.engine_url},
        f"job {JOB_TYPE}": {"dispatch": "jobs", "variables": "orderId", "apply": HANDLER},
        "destination jobs": jobs.as_destination,
        "source results": results.as_source | {"results": "yes"},
    }
    done = threading.Event()
    runtime = threading.Thread(target=_complete_all, args=(jobs, results, done))
    runtime.start()
    try:
        with run_lockstepd(prefix, sections) as lockstep:
            yield lockstep.process.pid
    finally:
        done.set()
        runtime.join()
