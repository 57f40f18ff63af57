"""What Kafka and RabbitMQ have in common, as servers and as places to put messages."""

import json
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from harness.processes import Managed, free_port, kill_with_children, wait_until_serving
from harness.tls import Authority
from harness.waiting import wait_until

USER = "shop"
PASSWORD = "p@ss/w:rd%41"
TLS_HOST = "localhost"  # The only name in a broker's certificate.


@dataclass(frozen=True)
class Message:
    """`key` is a record's key or a routing key. `properties` are what only one broker has."""

    body: bytes | None
    key: str | bytes | None = None
    headers: Mapping[str, Any] = field(default_factory=dict)
    properties: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, value: object, *arguments: Any, **options: Any) -> Self:
        return cls(json.dumps(value).encode(), *arguments, **options)

    @property
    def json(self) -> Any:
        return json.loads(self.body or b"")


@dataclass(frozen=True)
class Address:
    """Plain values, so that they can be handed to another process.

    `tls` has Lockstep's settings for the port "tls", which wants a client's certificate.
    """

    ports: dict[str, int]
    tls: dict[str, str]


class Mailbox(ABC):
    """A topic or a queue, with the settings that point Lockstep at it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._received: list[Message] = []

    @property
    @abstractmethod
    def as_destination(self) -> dict[str, object]: ...

    @property
    @abstractmethod
    def as_source(self) -> dict[str, object]: ...

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def send(self, messages: Iterable[Message]) -> None:
        """Return once the broker has them all."""

    @abstractmethod
    def count(self) -> int:
        """All the records of a topic; the messages of a queue that are with no consumer."""

    @abstractmethod
    def unacknowledged(self) -> int:
        """How many a source would get if it started now. No source may be running."""

    @abstractmethod
    def _take(self) -> list[Message]:
        """All that the broker holds and that was not taken before."""

    def received(self) -> list[Message]:
        self._received += self._take()
        return self._received

    def wait_for(self, count: int) -> list[Message]:
        wait_until(lambda: len(self.received()) >= count, f"{count} messages in {self.name}")
        return self._received


class Server(Managed):
    """A broker on loopback; `with` runs it. Its data survives `kill` and `start`."""

    def __init__(self, listeners: Sequence[str], key_password: str | None = None) -> None:
        self.home = Path(tempfile.mkdtemp(prefix=f"lockstep-{type(self).__name__.lower()}-"))
        self.log = self.home / "log"
        authority = Authority(self.home)
        self._certificate = authority.server_certificate(f"DNS:{TLS_HOST}")
        client = authority.client_certificate(passphrase=key_password)
        tls = {"ca_file": authority.ca_file, **vars(client), "key_password": key_password}
        self.address = Address(
            {name: free_port() for name in listeners},
            {name: str(value) for name, value in tls.items() if value},
        )
        self._process: subprocess.Popen[bytes] | None = None

    def _set_up(self) -> None:
        self._initialise()
        self.start()

    @abstractmethod
    def _initialise(self) -> None: ...

    @abstractmethod
    def _launch(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def _spawn(
        self, command: Sequence[str | Path], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process, "the broker is not running"
        return self._process

    def start(self) -> None:
        self._process = self._launch()
        wait_until_serving(self._process, self._answers, self.log)

    def kill(self) -> None:
        if self._process:
            kill_with_children(self._process)
            self._process = None

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.home)
