"""What a test may ask of a process engine, in words that fit both dialects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from harness.models import Dialect, Process
from harness.proxy import Exchange

Meaning = Literal["fetch", "complete", "fail", "bpmn_error", "renew", "release", "other"]
Command = Literal["start", "message", "cancel", "user_task"]
InstanceState = Literal["active", "finished", "cancelled"]


def classify(exchange: Exchange, patterns: Mapping[Command, str]) -> Command | None:
    """The command whose pattern matches "METHOD PATH"."""
    line = f"{exchange.method} {exchange.path}"
    return next((kind for kind, pattern in patterns.items() if re.fullmatch(pattern, line)), None)


@dataclass(frozen=True)
class Instance:
    id: str
    version: int
    state: InstanceState


@dataclass(frozen=True)
class Job:
    """A job that is still open. `retries` is None until someone has counted."""

    id: str
    instance: str
    retries: int | None
    locked: bool


@dataclass(frozen=True)
class Incident:
    """`message` is all the text that an operator sees in the engine."""

    job: str
    instance: str
    message: str


class Wire(Protocol):
    """Reads a worker's requests as they pass the proxy."""

    def meaning(self, exchange: Exchange) -> Meaning: ...

    def command(self, exchange: Exchange) -> Command | None:
        """The kind of outbox event that a request carries out."""

    def job(self, exchange: Exchange) -> str | None:
        """The job that a request is about."""

    def worker(self, fetch: Exchange) -> str: ...

    def delivered(self, fetch: Exchange) -> list[str]:
        """The jobs in a fetch's reply; none while it is open."""

    def requested_variables(self, fetch: Exchange) -> set[str] | None:
        """None stands for all."""

    def sent_variables(self, outcome: Exchange) -> set[str]: ...

    def answer_at_once(self, fetch: Exchange) -> None:
        """A fault that takes the waiting out of a long poll."""


class Engine(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    @property
    def url(self) -> str: ...

    @property
    def wire(self) -> Wire: ...

    def deploy(self, model: Process, tenant: str | None = None) -> str:
        """Return the new definition's id."""

    def start(
        self,
        process: str,
        variables: Mapping[str, object] = {},
        business_key: str | None = None,
        tenant: str | None = None,
    ) -> str:
        """Start the latest version and return the instance's id."""

    def cancel(self, instance: str) -> None: ...

    def finished(self, instance: str) -> bool:
        """Whether it ran to an end; a cancelled instance did not."""

    def count_finished(self, process: str) -> int: ...

    def instances(self, process: str) -> list[Instance]:
        """Those that have ended too."""

    def variables(self, instance: str) -> dict[str, Any]:
        """As plain values, also after the instance has ended."""

    def set_variables(self, instance: str, variables: Mapping[str, object]) -> None: ...

    def user_tasks(self, instance: str) -> list[str]:
        """The element ids of the open user tasks."""

    def user_task_id(self, instance: str, element: str) -> str: ...

    def jobs(self, job_type: str) -> list[Job]: ...

    def incidents(self, process: str) -> list[Incident]: ...

    def failures(self, job_type: str) -> list[int]:
        """The retries left after each failure that was reported, oldest first."""

    def set_retries(self, job: str, retries: int) -> None:
        """What an operator does to resolve an incident."""
