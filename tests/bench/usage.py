"""What a server and its child processes consume."""

import os
import re
from dataclasses import dataclass

from harness.lockstep import read_proc
from harness.processes import children_of


def _read_family(pid: int, name: str) -> list[str]:
    texts = []
    for member in [pid, *children_of(pid)]:
        try:
            texts.append(read_proc(member, name))
        except FileNotFoundError, ProcessLookupError:
            continue
    return texts


def _cpu_seconds(pid: int) -> float:
    """Includes children that have ended, as PostgreSQL's vacuum workers do all the time."""
    times = (stat.rpartition(")")[2].split()[11:15] for stat in _read_family(pid, "stat"))
    return sum(int(ticks) for four in times for ticks in four) / os.sysconf("SC_CLK_TCK")


def pss_megabytes(pid: int) -> float:
    rollups = "".join(_read_family(pid, "smaps_rollup"))
    return sum(map(int, re.findall(r"^Pss: +(\d+) kB", rollups, re.MULTILINE))) / 1024


@dataclass(frozen=True)
class Sample:
    """One measurement: the workload's own figure, microseconds of CPU a job, and memory."""

    figure: float
    worker_cpu: float
    postgres_cpu: float
    engine_cpu: float
    worker_megabytes: float


class Meter:
    """Counts from the moment it is made."""

    def __init__(self, worker: int, postgres: int, engine: int) -> None:
        self._worker = worker
        self._started = {pid: _cpu_seconds(pid) for pid in (worker, postgres, engine)}

    def sample(self, figure: float, jobs: int) -> Sample:
        worker, postgres, engine = (
            (_cpu_seconds(pid) - started) * 1e6 / jobs for pid, started in self._started.items()
        )
        return Sample(figure, worker, postgres, engine, pss_megabytes(self._worker))
