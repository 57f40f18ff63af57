"""What lockstepd tells its service manager, for which a socket of the test's stands in."""

import contextlib
import signal
import socket
from dataclasses import replace

import pytest

from harness.lockstep import ROLES, read_proc, render
from harness.processes import free_port
from harness.waiting import wait_until


class Notifications:
    def __init__(self, receiver):
        self._receiver = receiver
        self._lines = []

    def expect(self, start):
        """Wait for a line that begins with `start`, and forget it and all before it."""

        def arrived():
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._lines += self._receiver.recv(4096).decode().splitlines()
            while self._lines:
                if (line := self._lines.pop(0)).startswith(start):
                    return line
            return None

        return wait_until(arrived, f"{start} on the notify socket")


@pytest.fixture
def systemd(lockstep):
    path = str(lockstep.home / "notify")
    lockstep.environment["NOTIFY_SOCKET"] = path
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as receiver:
        receiver.bind(path)
        yield Notifications(receiver)


def test_start_reload_and_stop_are_announced(app, lockstep, systemd):
    app.serve()
    systemd.expect("READY=1")

    lockstep.ctl("reload")
    systemd.expect("RELOADING=1")
    systemd.expect("MONOTONIC_USEC=")
    systemd.expect("READY=1")

    lockstep.process.terminate()
    systemd.expect("STOPPING=1")
    assert int(systemd.expect("EXTEND_TIMEOUT_USEC=").split("=")[1]) > 30_000_000  # The drain's.
    assert lockstep.wait() == 0


def test_a_failed_reload_ends_in_readiness_too(app, lockstep, systemd):
    app.serve()
    lockstep.config.write_text(render(lockstep.sections) + "retrys = 1\n")

    lockstep.process.send_signal(signal.SIGHUP)

    systemd.expect("RELOADING=1")
    systemd.expect("READY=1")


def test_the_service_starts_and_its_status_tells_while_the_database_is_away(app, lockstep, systemd):
    lockstep.configure({"database": {"conninfo": replace(app.db, port=free_port()).conninfo}})
    app.add()

    lockstep.start(ready=False)

    systemd.expect("READY=1")
    wait_until(lambda: "away" in systemd.expect("STATUS="), "the status to name the outage")


def test_the_watchdog_is_fed_by_the_supervisor_alone(app, lockstep, systemd):
    lockstep.environment["WATCHDOG_USEC"] = "400000"
    app.serve()

    for _ in range(5):
        systemd.expect("WATCHDOG=1")

    for role in ROLES:
        assert "NOTIFY_SOCKET" not in read_proc(lockstep.child(role), "environ")
