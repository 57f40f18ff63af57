"""Ports and processes, for the modules that start servers."""

import contextlib
import os
import random
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from harness.waiting import wait_until

LOOPBACK = "127.0.0.1"

_port_claims: list[socket.socket] = []


class Managed(ABC):
    """`with` sets it up, and closes it afterwards, also if setting up fails halfway."""

    @abstractmethod
    def _set_up(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def free_port() -> int:
    """A loopback port that stays ours while its server restarts.

    It lies below the range that outgoing connections draw from, and an abstract socket named
    after it keeps other users of this module away until we exit.
    """
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0lockstep-harness-port-{port}")
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on, or none if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def is_running(pid: int) -> bool:
    return _stat(pid)[:1] not in ([], ["Z"], ["X"])


def children_of(pid: int) -> list[int]:
    everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [other for other in everyone if _stat(other)[1:2] == [str(pid)]]


def cpu_seconds(pid: int) -> float:
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(_stat(pid)[21]) * os.sysconf("SC_PAGE_SIZE")


def signal_all(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    """Stop a process and its children for the length of a `with`."""
    signal_all([pid], signal.SIGSTOP)
    children = children_of(pid)
    signal_all(children, signal.SIGSTOP)
    try:
        yield
    finally:
        signal_all([*children, pid], signal.SIGCONT)


def wait_until_gone(pids: Iterable[int]) -> None:
    watched = list(pids)
    wait_until(lambda: not any(map(is_running, watched)), f"processes {watched} to end")


def kill_with_children(process: subprocess.Popen[bytes]) -> None:
    """End a process and its children as a power cut would: none gets to react."""
    if process.poll() is not None:
        return
    process.send_signal(signal.SIGSTOP)
    children = children_of(process.pid)
    signal_all(children, signal.SIGKILL)
    process.kill()
    process.wait()
    wait_until_gone(children)


def wait_until_serving(
    process: subprocess.Popen[bytes], probe: Callable[[], bool], log: Path, timeout: float = 120
) -> None:
    """Wait for a server's `probe`. If it exits or never answers, fail with the end of its log."""
    try:
        wait_until(lambda: process.poll() is not None or probe(), "it to answer", timeout)
    except TimeoutError:
        kill_with_children(process)
    if process.poll() is not None:
        tail = log.read_text(errors="replace")[-4000:]
        raise RuntimeError(f"{process.args!r} did not start:\n{tail}")
