"""The contenders: Lockstep, and workers on the official Java clients."""

import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bench import SOURCE
from bench.work import HANDLER, JOB_TYPE
from harness import maven
from harness.lockstep import Lockstep, Sections
from harness.models import Dialect
from harness.postgres import Database
from harness.processes import LOOPBACK

POOL = 8

LOCKSTEP_SETTINGS = {"lockstep": {}, "lockstep-group": {"group_commit": "yes"}}
JAVA_NAME = re.compile(r"java-(?P<form>jdbc|call)-(?P<clients>[1-9]\d*|default)")

# The throughput collector, on a heap that is ample for this work and does not pad the memory row.
PEER_JVM = ("-XX:+UseParallelGC", "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


@dataclass(frozen=True)
class Assignment:
    """Where a worker finds its jobs and does them."""

    dialect: Dialect
    engine_url: str
    database: Database
    poll_seconds: int = 10


# Works for the length of a `with`, which gives its process id.
Worker = Callable[[Assignment], AbstractContextManager[int]]


@contextmanager
def run_lockstepd(prefix: Path, sections: Sections) -> Iterator[Lockstep]:
    # The engine in C has no answers for a pass.
    with Lockstep(prefix, {"reconciler": {"interval": "1d"}} | dict(sections)) as lockstep:
        lockstep.start()
        try:
            yield lockstep
        except Exception as error:
            error.add_note(f"The end of Lockstep's log:\n{lockstep.log()[-4000:]}")
            raise


@contextmanager
def run_lockstep(prefix: Path, name: str, assignment: Assignment) -> Iterator[int]:
    sections: Sections = {
        "database": {"conninfo": assignment.database.conninfo, "pool": POOL},
        "engine": {
            "type": assignment.dialect,
            "url": assignment.engine_url,
            "poll": f"{assignment.poll_seconds}s",
        },
        f"job {JOB_TYPE}": {"sql": HANDLER, **LOCKSTEP_SETTINGS[name]},
    }
    with run_lockstepd(prefix, sections) as lockstep:
        yield lockstep.process.pid


class Jvm:
    """One JVM that plays each Java contender in turn, so that it is warmed only once."""

    def __init__(self, batch: int) -> None:
        self._batch = batch
        classpath = maven.build(SOURCE / "peers", "bench-peers")
        self._process = subprocess.Popen(
            ["java", *PEER_JVM, "-cp", classpath, "bench.Peer"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    @contextmanager
    def run(self, name: str, assignment: Assignment) -> Iterator[int]:
        contender = JAVA_NAME.fullmatch(name)
        assert contender, f"{name} is not a Java contender"
        database = assignment.database
        shift = (
            assignment.dialect,
            assignment.engine_url,
            assignment.poll_seconds,
            f"jdbc:postgresql://{LOOPBACK}:{database.port}/{database.name}?user={database.user}",
            POOL,
            contender["form"],
            contender["clients"],
            self._batch,
        )
        self._ask(" ".join(map(str, shift)), "started")
        try:
            yield self._process.pid
        finally:
            self._ask("stop", "stopped")

    def _ask(self, command: str, expected: str) -> None:
        assert self._process.stdin and self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        if (answer := self._process.stdout.readline().strip()) != expected:
            raise RuntimeError(f"the Java worker said {answer!r}, not {expected!r}")
