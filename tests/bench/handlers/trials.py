"""Endless jobs for each kind of handler. The SQL handler's function is the others' `apply`."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import endless, programs
from bench.handlers.rows import EXEC, SQL
from bench.ratios import Trial
from bench.work import HANDLER, JOB_TYPE, Template
from bench.workers import POOL, Assignment, run_lockstepd
from harness.lockstep import Sections
from harness.models import Dialect
from harness.processes import LOOPBACK


@dataclass(frozen=True)
class Sizes:
    seconds: float = 4


@contextmanager
def run_handler(trial: Trial) -> Iterator[dict[str, str]]:
    """The job type's settings, with its service running."""
    if trial == SQL:
        yield {"sql": HANDLER}
        return
    program = programs.build("handler-service", "handlers", "engine/http.c")
    applying = {"variables": "orderId", "apply": HANDLER}
    if trial == EXEC:
        yield {"exec": shlex.quote(str(program)), **applying}
        return
    with subprocess.Popen([program, "http"], stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout
            yield {"http": f"http://{LOOPBACK}:{int(service.stdout.readline())}/", **applying}
        finally:
            service.kill()


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises unless the effects in the database match the engine's completions."""

        @contextmanager
        def worker(assignment: Assignment) -> Iterator[int]:
            with run_handler(trial) as settings:
                sections: Sections = {
                    "database": {"conninfo": assignment.database.conninfo, "pool": POOL},
                    "engine": {"type": dialect, "url": assignment.engine_url},
                    f"job {JOB_TYPE}": settings,
                }
                with run_lockstepd(self._prefix, sections) as lockstep:
                    yield lockstep.process.pid

        sample = endless.jobs_a_second(self._template, worker, dialect, 0, self._sizes.seconds)
        return [sample.figure]
