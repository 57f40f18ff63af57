"""A throwaway cluster of the distribution's PostgreSQL, on loopback."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg

from harness.processes import LOOPBACK, Managed, free_port, kill_with_children, wait_until_serving

SUPERUSER = "postgres"


def program(name: str) -> Path:
    """A program of the newest installed server."""
    found = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        raise FileNotFoundError("PostgreSQL is not installed; tests/setup installs it")
    return max(found, key=lambda path: float(path.parts[-3])).with_name(name)


class ServerHome:
    """A temporary folder and the account that owns it, for servers that refuse to run as root."""

    def __init__(self, name: str) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=f"lockstep-{name}-"))
        self.log = self.path / "log"
        self._identity: dict[str, Any] = {}
        if os.geteuid() == 0:
            account = pwd.getpwnam("postgres")
            os.chown(self.path, account.pw_uid, account.pw_gid)
            self._identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

    def spawn(self, command: Sequence[str | Path]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._identity,
            )

    def remove(self) -> None:
        shutil.rmtree(self.path)


@dataclass(frozen=True)
class Database:
    """The address of one database. Each call uses a new connection, so restarts do no harm."""

    port: int
    name: str = "postgres"
    user: str = SUPERUSER

    @property
    def conninfo(self) -> str:
        return f"host={LOOPBACK} port={self.port} dbname={self.name} user={self.user}"

    def connect(self) -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(self.conninfo, autocommit=True, connect_timeout=30)

    def execute(self, statement: str, *parameters: object) -> None:
        """Run one statement, or without parameters several."""
        with self.connect() as connection:
            connection.execute(statement.encode(), parameters or None)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.connect() as connection:
            return connection.execute(query.encode(), parameters or None).fetchall()

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self.rows(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        (value,) = self.column(query, *parameters)
        return value

    def answers(self) -> bool:
        try:
            self.execute("select")
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self, name: str, owner: str = SUPERUSER) -> Database:
        """Create a sibling of this database, and address it as its owner."""
        self.execute(f'create database "{name}" owner "{owner}"')
        return replace(self, name=name, user=owner)


class Postgres(Managed):
    """The cluster; `with` starts it and removes it afterwards.

    It trusts every role, except that members of `needs_password` must give theirs.
    """

    def __init__(self, *, fsync: bool = False, settings: Mapping[str, object] = {}) -> None:
        self.port = free_port()
        self.admin = Database(self.port)
        self.home = ServerHome("postgres")
        self.data = self.home.path / "data"
        self.settings = {
            "listen_addresses": LOOPBACK,
            "port": self.port,
            "unix_socket_directories": self.home.path,
            "fsync": "on" if fsync else "off",
            "max_connections": 300,
            "timezone": "UTC",
            # The other kinds leave files in /dev/shm when the server is killed.
            "dynamic_shared_memory_type": "mmap",
            **settings,
        }
        self._process: subprocess.Popen[bytes] | None = None

    def _set_up(self) -> None:
        self._initialise()
        self.start()
        self.admin.execute("create role needs_password")

    def _initialise(self) -> None:
        options = ["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        initdb = self.home.spawn([program("initdb"), *options, "-U", SUPERUSER, self.data])
        if initdb.wait() != 0:
            raise RuntimeError(f"initdb failed:\n{self.home.log.read_text()}")
        rules = self.data / "pg_hba.conf"
        rules.write_text(f"host all +needs_password all scram-sha-256\n{rules.read_text()}")

    @property
    def pid(self) -> int:
        assert self._process, "the cluster is not running"
        return self._process.pid

    def start(self) -> None:
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        self._process = self.home.spawn([program("postgres"), "-D", self.data, *options])
        wait_until_serving(self._process, self.admin.answers, self.home.log)

    def stop(self) -> None:
        """A fast shutdown: sessions are told, and nothing is lost."""
        self._end(signal.SIGINT)

    def kill(self) -> None:
        """A crash: commits that were still in the server's memory are lost."""
        if self._process:
            kill_with_children(self._process)
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self._end(signal.SIGQUIT)
        self.home.remove()

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait()
            self._process = None

    def create_database(self, name: str, owner: str = SUPERUSER) -> Database:
        return self.admin.create_database(name, owner)
