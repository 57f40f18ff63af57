"""Starts the shop's servers, and sets them up as an operator would."""

import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from demo import FILES
from demo.pages import Pages
from harness.camunda7 import Camunda7, Client
from harness.lockstep import Lockstep
from harness.postgres import Database, Postgres
from harness.processes import LOOPBACK, free_port

# Left alone, an idle engine looks for due timers only every 5 to 60 seconds.
PROMPT_TIMERS = {
    "camunda.bpm.job-execution.wait-time-in-millis": 100,
    "camunda.bpm.job-execution.max-wait": 100,
}


@dataclass(frozen=True)
class Shop:
    database: Database
    engine: Client
    lockstep: Lockstep
    inbox_url: str
    wizard_url: str


@contextmanager
def open_shop(prefix: Path) -> Iterator[Shop]:
    print("Starting PostgreSQL and Camunda 7")
    inbox = f"{LOOPBACK}:{free_port()}"
    with (
        Postgres(fsync=True) as postgres,
        Camunda7(postgres.create_database("camunda"), properties=PROMPT_TIMERS) as camunda,
        Pages(f"http://{inbox}") as pages,
    ):
        database = postgres.create_database("shop")
        addresses = {
            "database": {"conninfo": database.conninfo},
            "engine": {"url": camunda.url},
            "inbox": {"listen": inbox, "allow_origin": pages.origin},
        }
        with Lockstep(prefix, addresses) as lockstep:
            _install_config(lockstep)
            _set_up(lockstep, database)
            yield Shop(database, camunda.client, lockstep, f"http://{inbox}", pages.origin)


def load(database: Database, name: str) -> None:
    print(f"Loading {name}")
    database.execute((FILES / name).read_text())


def _install_config(lockstep: Lockstep) -> None:
    """The shop's own file is used as it is; this run's addresses override it from conf.d."""
    overrides = lockstep.home / "conf.d"
    overrides.mkdir()
    lockstep.config.rename(overrides / "addresses.conf")
    shutil.copy(FILES / "lockstep.conf", lockstep.config)
    lockstep.config.chmod(0o600)  # It holds a secret and a token.


def _set_up(lockstep: Lockstep, database: Database) -> None:
    run_ctl(lockstep, "migrate")
    load(database, "shop.sql")
    load(database, "returns.sql")
    run_ctl(lockstep, "deploy", *sorted(FILES.glob("*.bpmn")))
    run_ctl(lockstep, "check")
    print("$ lockstepd")
    lockstep.start()


def run_ctl(lockstep: Lockstep, *arguments: str | Path) -> None:
    print("$ lockstepctl", *(each.name if isinstance(each, Path) else each for each in arguments))
    print(textwrap.indent(lockstep.ctl(*arguments).stdout, "    "), end="")
