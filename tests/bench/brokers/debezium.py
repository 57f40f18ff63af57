"""The peer of publishing: Debezium's outbox router, embedded in a JVM that is warmed only once."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from bench import SOURCE
from bench.brokers.publishing import EACH_ORDER, Relay
from harness import maven
from harness.kafka import Topic
from harness.postgres import Postgres
from harness.processes import LOOPBACK
from harness.waiting import wait_until

_JVM = ("-XX:+UseParallelGC", "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
_TABLE = """
    create table outbox (id uuid primary key default gen_random_uuid(),
        aggregatetype text not null,
        aggregateid text not null, type text not null, payload jsonb)"""
_INSERT = f"""
    insert into outbox (aggregatetype, aggregateid, type, payload)
    select 'order', id, 'touched', payload {EACH_ORDER}"""
_STREAMING = "select from pg_stat_replication where state = 'streaming'"


class Debezium:
    def __init__(self, process: subprocess.Popen[str], postgres: Postgres) -> None:
        self._process = process
        self._postgres = postgres

    @contextmanager
    def run(self, topic: Topic) -> Iterator[Relay]:
        admin, database = self._postgres.admin, self._postgres.create_database("bench")
        database.execute(_TABLE)
        admin.execute("checkpoint")
        shift = (LOOPBACK, database.port, database.name, database.user, topic.brokers, topic.name)
        self._ask(" ".join(map(str, shift)), "started")
        wait_until(lambda: admin.rows(_STREAMING), "Debezium to follow the log")
        yield Relay(self._process.pid, database, _INSERT)
        self._ask("stop", "stopped")
        wait_until(
            lambda: not admin.rows("select from pg_replication_slots where active"), "its end"
        )
        admin.execute("drop database bench with (force)")

    def _ask(self, command: str, expected: str) -> None:
        assert self._process.stdin and self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        if (answer := self._process.stdout.readline().strip()) != expected:
            raise RuntimeError(f"Debezium said {answer!r}, not {expected!r}")


@contextmanager
def run_debezium(like: Postgres) -> Iterator[Debezium]:
    """It has a cluster of its own, since only it needs the larger log of logical decoding."""
    own = ("port", "unix_socket_directories")
    settings = {name: value for name, value in like.settings.items() if name not in own}
    classpath = maven.build(SOURCE / "brokers/router", "bench-debezium")
    with (
        Postgres(settings=settings | {"wal_level": "logical"}) as postgres,
        subprocess.Popen(
            ["java", *_JVM, "-cp", classpath, "bench.Router"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            yield Debezium(process, postgres)
        finally:
            process.kill()
