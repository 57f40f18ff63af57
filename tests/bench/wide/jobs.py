"""Endless jobs. Each handler is given the variable whose size varies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import endless
from bench.handlers import rows as kinds
from bench.handlers.trials import run_handler
from bench.wide.scenes import Input, Scene
from bench.work import JOB_TYPE, Template
from bench.workers import Assignment, run_lockstepd
from harness.models import Dialect

KINDS = {"sql-jobs": kinds.SQL, "http-jobs": kinds.HTTP, "exec-jobs": kinds.EXEC}
SCENES = {
    "sql-jobs": (Scene.TYPES, Scene.BYTES, Scene.ROWS, Scene.HOT),
    "http-jobs": (Scene.BYTES,),
    "exec-jobs": (Scene.BYTES,),
}

_NOTED_HANDLER = """
    create or replace function bench.noted(p_order_id text, p_note text, out order_version int)
    language plpgsql as $$ begin order_version := bench.touch_order(p_order_id); end $$"""


def a_second(name: str, given: Input, template: Template, prefix: Path, dialect: Dialect) -> float:
    """Raises unless the effects in the database match the engine's completions."""

    @contextmanager
    def worker(assignment: Assignment) -> Iterator[int]:
        assignment.database.execute(_NOTED_HANDLER)
        given.shape(assignment.engine_url.removesuffix(endless.BASE_PATHS[dialect]))
        sections = given.sections(assignment.database, dialect, assignment.engine_url)
        with run_handler(KINDS[name]) as job:
            job |= {"sql": "bench.noted"} if "sql" in job else {"variables": "orderId, note"}
            with run_lockstepd(prefix, {**sections, f"job {JOB_TYPE}": job}) as lockstep:
                yield lockstep.process.pid
                lockstep.kill()  # A stop would wait for the open polls.

    return endless.jobs_a_second(template, worker, dialect, 0, given.sizes.job_seconds).figure
