"""A loopback TCP relay, for faults between a client and PostgreSQL."""

import contextlib
import socket
import threading
import time
from typing import Self

from harness.loopback import hang_up
from harness.processes import LOOPBACK


class Relay:
    """Listens on `port` and passes bytes to and from `upstream_port`, for the length of a `with`.

    While `deaf` is set, the server's replies are thrown away, and `delay` holds each back for so
    many seconds. It turns deaf by itself when a client sends `deaf_after`. `round_trips` counts the
    times that a server began to answer.
    """

    def __init__(self, upstream_port: int) -> None:
        self.deaf = False
        self.deaf_after: bytes | None = None
        self.delay = 0.0
        self.round_trips = 0
        self.upstream_port = upstream_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self._open: set[socket.socket] = set()
        self.port: int = self._listener.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        hang_up(self._listener)
        self._listener.close()
        self.cut()

    @property
    def connections(self) -> int:
        return len(self._open)

    def cut(self) -> None:
        """Break the connections that are open now."""
        for connection in self._open.copy():
            hang_up(connection)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        upstream = (LOOPBACK, self.upstream_port)
        with contextlib.suppress(OSError), client, socket.create_connection(upstream) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._open.add(client)
            asked = threading.Event()
            replies = threading.Thread(
                target=self._pass_replies, args=(server, client, asked), daemon=True
            )
            replies.start()
            with contextlib.suppress(OSError):
                while data := client.recv(65536):
                    asked.set()
                    if self.deaf_after and self.deaf_after in data:
                        self.deaf = True
                    server.sendall(data)
            hang_up(server)
            replies.join()
        self._open.discard(client)

    def _pass_replies(
        self, server: socket.socket, client: socket.socket, asked: threading.Event
    ) -> None:
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                self.round_trips += asked.is_set()
                asked.clear()
                if self.delay:
                    time.sleep(self.delay)
                if not self.deaf:
                    client.sendall(data)
        hang_up(client)
