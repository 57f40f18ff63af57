"""An installed Lockstep, driven as its operator would: a config file, lockstepd and lockstepctl."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from harness import web
from harness.processes import LOOPBACK, free_port, kill_with_children, wait_until_serving
from harness.waiting import PATIENCE, wait_until

Sections = Mapping[str, Mapping[str, object]]

ROLES = ("poller", "executor", "outbox", "reconciler")
AS_ROOT = () if os.geteuid() == 0 else ("sudo",)

_LOG_FIELD = re.compile(r'(?<= )(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))')
_SANITIZER_REPORT = re.compile(r"^.*(?:\w+Sanitizer:|: runtime error: ).*$", re.MULTILINE)
# A child that ends by itself with a status other than 0, or by any signal but KILL (9).
_CRASH = re.compile(r"^.*event=child_exited.*(?:signal (?!9 )|exit status [1-9]).*$", re.MULTILINE)
# What would point the programs at something other than the servers that we started.
_FOREIGN_VARIABLE = re.compile(
    r"PG.*|CAMUNDA_.*|ZEEBE_.*|.*_PROXY|NOTIFY_SOCKET|WATCHDOG_.*|JOURNAL_STREAM"
    r"|CREDENTIALS_DIRECTORY",
    re.IGNORECASE,
)


def render(sections: Sections) -> str:
    """The text of a config file. A setting whose value is None is left out."""
    lines = []
    for section, settings in sections.items():
        lines.append(f"[{section}]")
        lines += [f"{key} = {value}" for key, value in settings.items() if value is not None]
    return "\n".join(lines) + "\n"


def read_proc(pid: int, name: str) -> str:
    """A file in /proc/PID. Most of a daemon's are closed to all but root, its own user included."""
    path = Path(f"/proc/{pid}/{name}")
    try:
        return path.read_text()
    except PermissionError:
        return subprocess.check_output([*AS_ROOT, "cat", path], text=True)


class Lockstep:
    """One config and its daemon, in a temporary folder that the end of `with` removes.

    `sections` maps a section such as "job charge" to its settings. The control socket and the
    admin listener are filled in.
    """

    def __init__(
        self, prefix: Path, sections: Sections = {}, environment: Mapping[str, str] = {}
    ) -> None:
        self.lockstepd = prefix / "sbin/lockstepd"
        self.lockstepctl = prefix / "bin/lockstepctl"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not _FOREIGN_VARIABLE.fullmatch(name)
        } | dict(environment)
        self.home = Path(tempfile.mkdtemp(prefix="lockstep-"))
        self.config = self.home / "lockstep.conf"
        self.log_file = self.home / "log"
        self.log_file.touch()
        self.admin_address = f"{LOOPBACK}:{free_port()}"
        self.sections: dict[str, dict[str, object]] = {
            "lockstep": {
                "control_socket": self.home / "control",
                "admin_listen": self.admin_address,
            }
        }
        self._process: subprocess.Popen[bytes] | None = None
        self.command_errors = ""
        self.configure(sections)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def configure(self, sections: Sections) -> None:
        """Merge settings into the file. A running daemon sees them at its next reload."""
        for section, settings in sections.items():
            self.sections.setdefault(section, {}).update(settings)
        self.config.write_text(render(self.sections))

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        """Run one of the programs to its end, whatever its exit status."""
        result = subprocess.run(
            command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=2 * PATIENCE,
            check=False,
        )
        self.command_errors += result.stderr
        return result

    def ctl(self, *arguments: str | Path, expect: int = 0) -> subprocess.CompletedProcess[str]:
        """Run lockstepctl, and raise unless its exit status is `expect`."""
        result = self.run(self.lockstepctl, "-c", self.config, *arguments)
        if result.returncode != expect:
            raise RuntimeError(
                f"lockstepctl {' '.join(map(str, arguments))} exited {result.returncode}, "
                f"not {expect}:\n{result.stdout}{result.stderr}"
            )
        return result

    def ctl_json(self, *arguments: str | Path, expect: int = 0) -> Any:
        return json.loads(self.ctl("--json", *arguments, expect=expect).stdout)

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process, "lockstepd was not started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, *, ready: bool = True) -> None:
        """Start lockstepd and wait until it is ready or, without `ready`, merely alive."""
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                [self.lockstepd, "-c", self.config],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        path = "/readyz" if ready else "/healthz"
        wait_until_serving(self._process, lambda: self.passes(path), self.log_file, PATIENCE)

    def stop(self) -> int:
        """Let lockstepd drain, and return its exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def wait(self) -> int:
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        """End the supervisor and its children at once."""
        if self._process:
            kill_with_children(self._process)

    def close(self) -> None:
        try:
            if self.running:
                self.stop()
        finally:
            self.kill()
            shutil.rmtree(self.home)

    def get(self, path: str) -> web.Reply:
        return web.request("GET", f"http://{self.admin_address}{path}")

    def passes(self, path: str) -> bool:
        try:
            return self.get(path).status == 200
        except ConnectionError:
            return False

    def status(self) -> Any:
        """What `lockstepctl --json status` prints, fetched without starting a program."""
        return self.get("/readyz").json

    def child(self, role: str) -> int:
        """The process id of the child in one of `ROLES`, once one is running."""

        def running() -> int | None:
            children = self.status()["children"]
            pids = (c["pid"] for c in children if (c["role"], c["state"]) == (role, "running"))
            return next(pids, None)

        return wait_until(running, f"a running {role}")

    def kill_child(self, role: str) -> None:
        """Kill a child and wait for its successor."""
        victim = self.child(role)
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: self.child(role) != victim, f"a new {role}")

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples of `name` that carry `labels`. There must be one."""
        samples = re.findall(
            rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics").body.decode(), re.MULTILINE
        )
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        values = [float(value) for found, value in samples if all(w in found for w in wanted)]
        if not values:
            raise KeyError(f"/metrics has no {name} with {labels}")
        return sum(values)

    def log(self) -> str:
        return self.log_file.read_text(errors="backslashreplace")

    def events(self, event: str, **fields: str) -> list[dict[str, str]]:
        """The fields of each log line about `event` that has the given `fields`."""
        lines = (line for line in self.log().split("\n")[:-1] if f" event={event}" in line)
        parsed = (
            {key: quoted or bare for key, quoted, bare in _LOG_FIELD.findall(line)}
            for line in lines
        )
        return [found for found in parsed if found.items() >= {"event": event, **fields}.items()]

    def wait_for_event(self, event: str, **fields: str) -> dict[str, str]:
        return wait_until(lambda: self.events(event, **fields), f"{event} {fields} in the log")[0]

    def sanitizer_reports(self) -> list[str]:
        """The headlines of what ASan, UBSan or LeakSanitizer said in any program run so far."""
        return _SANITIZER_REPORT.findall(self.log() + self.command_errors)

    def crashes(self) -> list[str]:
        """The log lines about children that ended by a fault of their own."""
        return _CRASH.findall(self.log())
