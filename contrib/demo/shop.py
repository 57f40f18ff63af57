"""Starts the shop's three servers, and sets them up as an operator would."""

import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from demo import FILES, PROCESS
from harness.camunda7 import Camunda7, Client
from harness.lockstep import Lockstep
from harness.postgres import Database, Postgres


@dataclass(frozen=True)
class Shop:
    database: Database
    engine: Client
    lockstep: Lockstep


@contextmanager
def open_shop(prefix: Path) -> Iterator[Shop]:
    print("Starting PostgreSQL and Camunda 7")
    with Postgres(fsync=True) as postgres, Camunda7(postgres.create_database("camunda")) as camunda:
        database = postgres.create_database("shop")
        addresses = {"database": {"conninfo": database.conninfo}, "engine": {"url": camunda.url}}
        with Lockstep(prefix, addresses) as lockstep:
            _install_config(lockstep)
            _set_up(lockstep, database)
            yield Shop(database, camunda.client, lockstep)


def load(database: Database, name: str) -> None:
    print(f"Loading {name}")
    database.execute((FILES / name).read_text())


def _install_config(lockstep: Lockstep) -> None:
    """The shop's own file is used as it is; this run's addresses override it from conf.d."""
    overrides = lockstep.home / "conf.d"
    overrides.mkdir()
    lockstep.config.rename(overrides / "addresses.conf")
    shutil.copy(FILES / "lockstep.conf", lockstep.config)


def _set_up(lockstep: Lockstep, database: Database) -> None:
    _ctl(lockstep, "migrate")
    load(database, "shop.sql")
    _ctl(lockstep, "deploy", FILES / f"{PROCESS}.bpmn")
    _ctl(lockstep, "check")
    print("$ lockstepd")
    lockstep.start()


def _ctl(lockstep: Lockstep, command: str, *files: Path) -> None:
    print("$ lockstepctl", command, *(file.name for file in files))
    print(textwrap.indent(lockstep.ctl(command, *files).stdout, "    "), end="")
