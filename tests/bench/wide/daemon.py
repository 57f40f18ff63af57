"""A lockstepd without jobs: its start, its routes, the commands that steer it, and its idling."""

import ctypes
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from bench.endless import BASE_PATHS, run_engine
from bench.wide.scenes import Input, Scene, seconds
from bench.work import HANDLER, MismatchError
from harness import web
from harness.lockstep import Lockstep
from harness.models import Dialect
from harness.postgres import Database
from harness.processes import LOOPBACK, children_of, free_port
from harness.waiting import wait_until

TOKEN = "a-token-for-the-benchmark"
STORED = (Scene.BYTES, Scene.ROWS, Scene.HOT)
PROBES = ("healthz", "readyz", "metrics")
STEERING = ("status", "pause", "resume")
SCENES = {
    "start-up": (Scene.TYPES, Scene.ROWS),
    "ctl-reconcile": (Scene.TYPES, Scene.ROWS),
    **{f"get-{probe}": (Scene.TYPES, Scene.ROWS) for probe in PROBES},
    "post-event": STORED,
    "post-command": STORED,
    "get-wait": (Scene.ROWS, Scene.HOT),
    **{f"ctl-{command}": (Scene.TYPES, Scene.ROWS) for command in STEERING},
    "ctl-reload": (Scene.TYPES, Scene.ROWS),
}


@contextmanager
def configured(
    given: Input, database: Database, prefix: Path, dialect: Dialect
) -> Iterator[Lockstep]:
    """Not yet started."""
    handler = {"sql": HANDLER, "business_id": "/businessId"}
    inbox = {
        "inbox": {"listen": f"{LOOPBACK}:{free_port()}"},
        "source bench": {"type": "http", "auth": "bearer", "secret": TOKEN, **handler},
        "command touch": {"token": TOKEN, **handler},
        "command start": {"token": TOKEN, **handler, "sql": "bench.start_order", "wait": "end"},
    }
    with run_engine(delay_ms=0) as engine:
        engine.run_dry()
        given.shape(engine.url)
        sections = given.sections(database, dialect, engine.url + BASE_PATHS[dialect])
        with Lockstep(prefix, {**sections, **inbox}) as lockstep:
            try:
                yield lockstep
            finally:
                lockstep.kill()  # A stop would wait for the open polls.


def _wait_for_types(lockstep: Lockstep) -> None:
    """Being ready does not include having read each handler."""

    def all_active() -> bool:
        return all(job["state"] == "active" for job in lockstep.status()["jobs"].values())

    wait_until(all_active, "every job type to be active")


def _start(lockstep: Lockstep) -> None:
    lockstep.start()
    _wait_for_types(lockstep)


def _reload(lockstep: Lockstep) -> None:
    lockstep.ctl("reload")
    _wait_for_types(lockstep)


def _ask(url: str, status: int, body: bytes | None = None) -> web.Reply:
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
        "Idempotency-Key": str(uuid.uuid4()),
        "Prefer": "wait=0",
    }
    reply = web.request("POST" if body else "GET", url, body, headers)
    if reply.status != status:
        raise MismatchError(f"{url} gave {reply.status}, not {status}: {reply.body[:500]!r}")
    return reply


def _routes(given: Input, lockstep: Lockstep) -> dict[str, float]:
    inbox = f"http://{lockstep.sections['inbox']['listen']}"

    def body() -> bytes:
        return f'{{"id": "{uuid.uuid4()}", {given.variables()[1:]}'.encode()

    def get(url: str, status: int) -> float:
        return given.repeat(lambda: seconds(_ask, url, status))

    def post(path: str, status: int) -> float:
        return given.repeat(lambda: seconds(_ask, inbox + path, status, body()))

    wait = urlsplit(_ask(f"{inbox}/commands/start", 202, body()).headers["location"]).path
    return {
        **{f"get-{name}": get(f"http://{lockstep.admin_address}/{name}", 200) for name in PROBES},
        "get-wait": get(inbox + wait, 202),
        "post-command": post("/commands/touch", 200),
        "post-event": post("/events/bench", 202),
    }


def measure(given: Input, database: Database, prefix: Path, dialect: Dialect) -> dict[str, float]:
    with configured(given, database, prefix, dialect) as lockstep:

        def ctl(command: str) -> float:
            return given.repeat(lambda: seconds(lockstep.ctl, command))

        start_up = 1000 * seconds(_start, lockstep)
        lockstep.ctl("reconcile")  # The first pass is over, and disturbs nothing.
        return {
            "start-up": start_up,
            "ctl-reconcile": ctl("reconcile"),
            **_routes(given, lockstep),
            **{f"ctl-{command}": ctl(command) for command in STEERING},
            "ctl-reload": 1000 * seconds(_reload, lockstep),
        }


def _cpu_seconds(pid: int) -> float:
    """The ticks in /proc are too coarse for a process that hardly runs."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no clock")
    return time.clock_gettime(clock.value)


def settle(lockstep: Lockstep, database: Database) -> tuple[list[int], list[int]]:
    """Starts it. Returns its processes, and those of PostgreSQL that serve it."""
    _start(lockstep)
    lockstep.ctl("reconcile")
    backends = database.column("""
        select pid from pg_stat_activity
        where datname = current_database() and application_name like 'lockstep%'""")
    return [lockstep.process.pid, *children_of(lockstep.process.pid)], backends


def percent_of_a_core(groups: Mapping[str, list[int]], span: float) -> dict[str, float]:
    def used() -> dict[str, float]:
        return {name: sum(map(_cpu_seconds, pids)) for name, pids in groups.items()}

    before, started = used(), time.monotonic()
    time.sleep(span)
    after, elapsed = used(), time.monotonic() - started
    return {name: 100 * (after[name] - before[name]) / elapsed for name in groups}
