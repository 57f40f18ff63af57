"""What can only be seen while the run goes on, sampled twice a second."""

import contextlib
import statistics
import subprocess
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import psycopg

from faults.stage import OWNER, Stage
from faults.strikes import CHILDREN
from harness.lockstep import AS_ROOT
from harness.processes import is_running, resident_bytes

_LEFT_OPEN = """
    select application_name || ': ' || left(query, 80) from pg_stat_activity
    where usename = %s and state like 'idle in transaction%%'
        and state_change < now() - interval '200ms'"""


def _descriptors(pid: int) -> int:
    folder = Path(f"/proc/{pid}/fd")
    try:
        return len(list(folder.iterdir()))
    except PermissionError:
        return len(subprocess.check_output([*AS_ROOT, "ls", folder]).split())


@dataclass(frozen=True)
class Trend:
    """The medians of the run's second quarter, after warming up, and of its last."""

    early: float
    late: float

    @classmethod
    def of(cls, samples: list[float]) -> Trend:
        quarter = len(samples) // 4
        return cls(*map(statistics.median, (samples[quarter : 2 * quarter], samples[-quarter:])))


class Gauges:
    """Of the steady host, but for `left_open`."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        lockstep = stage.steady.lockstep
        self.pids = {"supervisor": lockstep.process.pid}
        self.pids |= {role: lockstep.child(role) for role in CHILDREN}
        self.megabytes: dict[str, list[float]] = defaultdict(list)
        self.descriptors: dict[str, list[float]] = defaultdict(list)
        self.connections: list[int] = []
        self.jobs_held: list[float] = []
        self.left_open: set[str] = set()

    def watch(self, over: threading.Event) -> None:
        steady = self._stage.steady
        while not over.wait(0.5):
            for role, pid in self.pids.items():
                if is_running(pid):
                    self.megabytes[role].append(resident_bytes(pid) / 2**20)
                    self.descriptors[role].append(_descriptors(pid))
            self.connections.append(steady.relay.connections)
            with contextlib.suppress(KeyError):  # A frozen poller gives none.
                self.jobs_held.append(steady.lockstep.metric("lockstep_jobs_held"))
            with contextlib.suppress(psycopg.OperationalError):
                self.left_open.update(self._stage.cluster.shop.column(_LEFT_OPEN, OWNER))
