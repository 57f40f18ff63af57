"""Workloads on the real Camunda 7, which keeps its state in the same PostgreSQL cluster."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.usage import Meter, Sample
from bench.work import JOB_TYPE, Effects, Template, check_effects
from bench.workers import Assignment, Worker
from harness.camunda7 import Camunda7
from harness.models import Process, Task
from harness.postgres import Database
from harness.waiting import wait_until

ENGINE_JVM = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-Duser.timezone=UTC")

PARALLEL_TASKS = 25
SINGLE = Process("single", [Task(JOB_TYPE)])
PARALLEL = Process("parallel", [Task(JOB_TYPE, each=PARALLEL_TASKS)])

# Every contender waits for its open poll when it stops; a short one only shortens the run.
POLL_SECONDS = 2
IDLE_SECONDS = 0.05
PATIENCE_SECONDS = 300


@contextmanager
def run_engine(template: Template) -> Iterator[RealEngine]:
    database = template.postgres.create_database("camunda")
    with Camunda7(database, jvm_options=ENGINE_JVM) as server:
        server.client.deploy(SINGLE)
        server.client.deploy(PARALLEL)
        yield RealEngine(template, server, database)


class RealEngine:
    def __init__(self, template: Template, server: Camunda7, state: Database) -> None:
        self._template = template
        self._server = server
        self._state = state

    def backlog(self, worker: Worker, instances: int) -> Sample:
        return self._seconds_to_finish(worker, SINGLE, instances, 1)

    def parallel(self, worker: Worker, instances: int) -> Sample:
        return self._seconds_to_finish(worker, PARALLEL, instances, PARALLEL_TASKS)

    def idle(self, worker: Worker, instances: int) -> Sample:
        """The median time in milliseconds from asking for a start to the handler's audit row."""
        asked = []
        with self._template.copy() as database:
            with worker(self._assignment(database)) as pid:
                meter = self._meter(pid)
                time.sleep(IDLE_SECONDS)
                for order in range(1, instances + 1):
                    asked.append(time.time())
                    self._start(SINGLE, order)
                    time.sleep(IDLE_SECONDS)
                    self._wait_until_finished()
                done = database.column(
                    "select extract(epoch from at)::float8 from bench.audit order by id"
                )
                waits = [end - start for start, end in zip(asked, done, strict=True)]
                sample = meter.sample(statistics.median(waits) * 1000, instances)
            check_effects(database, _expected(instances, 1))
        return sample

    def _seconds_to_finish(
        self, worker: Worker, model: Process, instances: int, tasks_each: int
    ) -> Sample:
        """From starting the worker, with all tasks waiting, to the end of the last instance."""
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda order: self._start(model, order), range(1, instances + 1)))
        self._state.execute("vacuum analyze")  # Or the plans depend on when autovacuum last ran.
        expected = _expected(instances, tasks_each)
        with self._template.copy() as database:
            started = time.time()
            with worker(self._assignment(database)) as pid:
                meter = self._meter(pid)
                self._wait_until_finished()
                ended = self._state.value(
                    "select extract(epoch from max(end_time_))::float8 from act_hi_procinst"
                )
                sample = meter.sample(ended - started, expected.jobs)
            check_effects(database, expected)
        return sample

    def _assignment(self, database: Database) -> Assignment:
        return Assignment("camunda7", self._server.url, database, POLL_SECONDS)

    def _meter(self, worker: int) -> Meter:
        return Meter(worker, self._template.postgres.pid, self._server.pid)

    def _start(self, model: Process, order: int) -> None:
        self._server.client.start(model.key, {"orderId": f"order-{order}"}, f"order-{order}")

    def _wait_until_finished(self) -> None:
        with self._state.connect() as connection:
            wait_until(
                lambda: not connection.execute("select 1 from act_ru_execution limit 1").rowcount,
                "every instance to finish",
                PATIENCE_SECONDS,
            )


def _expected(instances: int, tasks_each: int) -> Effects:
    return Effects(instances * tasks_each, sum(range(1, instances + 1)) * tasks_each)
