"""An HTTP/1.1 server on a loopback port, in threads of the test process."""

import contextlib
import json
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from harness.processes import LOOPBACK
from harness.web import Reply


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes = field(repr=False)
    connection: socket.socket = field(repr=False)

    @property
    def bearer_token(self) -> str | None:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else None


def json_reply(status: int, value: object, content_type: str = "application/json") -> Reply:
    body = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
    return Reply(body, {"content-type": content_type}, status)


class LoopbackServer:
    """Serves from construction until `stop`. Subclasses set up their state first."""

    def __init__(self, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        self.stopping = threading.Event()
        self._listener = _Listener(self, port, tls)
        self.port = self._listener.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://{LOOPBACK}:{self.port}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def answer(self, request: Request) -> Reply | None:
        """Returns a Reply, or None to close the connection without one."""
        raise NotImplementedError

    def stop(self) -> None:
        if self.stopping.is_set():
            return
        self.stopping.set()
        hang_up(self._listener.socket)
        self._thread.join()
        self._listener.server_close()
        for connection in self._listener.connections.copy():
            hang_up(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def _accept(self) -> None:
        while not self.stopping.is_set():
            self._listener.handle_request()


def hang_up(connection: socket.socket) -> None:
    """Ends a connection and wakes the threads that are blocked on it."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath TLS, if there is any.


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, owner: LoopbackServer, port: int, tls: ssl.SSLContext | None) -> None:
        self.owner = owner
        self.tls = tls
        self.connections: set[socket.socket] = set()
        super().__init__((LOOPBACK, port), _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self.tls:  # The first read shakes hands, in the connection's own thread.
            connection = self.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self.connections.add(connection)
        return connection, address

    def finish_request(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError):  # Clients are killed and refused on purpose.
            super().finish_request(request, client_address)
        self.connections.discard(request)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self) -> None:
        request = Request(self.command, self.path, self.headers, self._body(), self.connection)
        reply = self.server.owner.answer(request)
        if reply is None:
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if reply.status != 204:
            self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _serve

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)))
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            if not (size := self.rfile.readline()):
                raise ConnectionAbortedError
            chunks.append(self._read(int(size, 16) + 2)[:-2])
        return b"".join(chunks)

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
