"""A loopback HTTP proxy that records what passes and breaks it on demand.

    proxy.on_request(matcher, drop)           # the server never hears of it
    proxy.on_reply(matcher, drop, times=3)    # the server acts, the client never hears of it
    proxy.on_request(matcher, answer(503), times=None)

A matcher is any predicate on an Exchange, and a fault any function that changes one.
"""

import contextlib
import http.client
import select
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from harness.loopback import hang_up
from harness.processes import LOOPBACK
from harness.web import Message, Reply

_FRAMING_HEADERS = {"connection", "content-length", "expect", "keep-alive", "transfer-encoding"}


@dataclass
class Exchange:
    """A request and what became of it. Times are from `time.monotonic`."""

    method: str
    path: str
    request: Message
    reused_connection: bool
    reply: Reply | None = None
    dropped: bool = False
    repeated: bool = False
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None


Matcher = Callable[[Exchange], object]
Fault = Callable[[Exchange], None]


def anything(_: Exchange) -> bool:
    return True


def drop(exchange: Exchange) -> None:
    """Close the client's connection without a word."""
    exchange.dropped = True


def repeat(exchange: Exchange) -> None:
    """Send the request to the server twice. The client gets the first reply."""
    exchange.repeated = True


def delay(seconds: float) -> Fault:
    return lambda _: time.sleep(seconds)


def answer(status: int, document: object = None, *, html: str | None = None) -> Fault:
    """Reply in the server's place, with a JSON document, a page or nothing."""

    def fault(exchange: Exchange) -> None:
        exchange.reply = Reply(status=status)
        if html is not None:
            exchange.reply = Reply(html.encode(), {"content-type": "text/html"}, status)
        elif document is not None:
            exchange.reply.json = document

    return fault


def rewrite(old: bytes, new: bytes) -> Fault:
    """Replace bytes in the reply's body or, while there is no reply yet, in the request's."""

    def fault(exchange: Exchange) -> None:
        message = exchange.reply or exchange.request
        message.body = message.body.replace(old, new)

    return fault


def hold(_: Exchange) -> None:
    """Keep the request or reply back until its rule is removed."""


@dataclass
class Rule:
    """A fault in force, with the exchanges that it has hit. `with` removes it afterwards."""

    matcher: Matcher
    fault: Fault
    times: int | None
    hits: list[Exchange] = field(default_factory=list)
    _removed: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        self._removed.set()

    def apply(self, exchange: Exchange) -> None:
        if self._removed.is_set():
            return
        with self._lock:
            if self._removed.is_set() or len(self.hits) == self.times or not self.matcher(exchange):
                return
            self.hits.append(exchange)
        self.fault(exchange)
        if self.fault is hold:
            self._removed.wait()


class Proxy:
    """Serves `url`, which stands for `upstream`, for the length of a `with`."""

    def __init__(self, upstream: str) -> None:
        parts = urlsplit(upstream)
        self._request_rules: list[Rule] = []
        self._reply_rules: list[Rule] = []
        self._exchanges: list[Exchange] = []
        self._server = _Server(self, parts.netloc)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}{parts.path}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()
        self._server.shutdown()
        self._server.server_close()

    def on_request(self, matcher: Matcher, fault: Fault, times: int | None = 1) -> Rule:
        """Apply `fault` before the server sees the request; `times=None` is every time."""
        self._request_rules.append(rule := Rule(matcher, fault, times))
        return rule

    def on_reply(self, matcher: Matcher, fault: Fault, times: int | None = 1) -> Rule:
        """Apply `fault` once the server has replied; the matcher can look at the reply."""
        self._reply_rules.append(rule := Rule(matcher, fault, times))
        return rule

    def heal(self) -> None:
        for rule in self._request_rules + self._reply_rules:
            rule.remove()

    def seen(self, matcher: Matcher = anything) -> list[Exchange]:
        """The matching exchanges so far, open ones included, in order of arrival."""
        return [exchange for exchange in self._exchanges.copy() if matcher(exchange)]

    def pass_through(self, exchange: Exchange, forward: Callable[[Exchange], Reply]) -> None:
        self._exchanges.append(exchange)
        for rule in self._request_rules:
            rule.apply(exchange)
            if exchange.dropped or exchange.reply:
                return
        try:
            exchange.reply = forward(exchange)
            if exchange.repeated:
                forward(exchange)
        except OSError, http.client.HTTPException:
            exchange.dropped = True
        for rule in self._reply_rules:
            if not exchange.dropped:
                rule.apply(exchange)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, proxy: Proxy, upstream: str) -> None:
        self.proxy = proxy
        self.upstream = upstream
        self.clients: set[socket.socket] = set()
        super().__init__((LOOPBACK, 0), _Connection)

    def server_bind(self) -> None:
        # The base class would also look up the machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def server_close(self) -> None:
        super().server_close()
        for client in self.clients.copy():
            hang_up(client)


class _Connection(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self._reused = False
        self._upstream = http.client.HTTPConnection(self.server.upstream)
        self.server.clients.add(self.connection)
        with contextlib.closing(self._upstream), contextlib.suppress(ConnectionError):
            super().handle()
        self.server.clients.discard(self.connection)

    def _serve(self) -> None:
        length = int(self.headers.get("content-length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Message(self.rfile.read(length), headers)
        if len(request.body) < length:
            raise ConnectionError("the client left in the middle of a request")
        exchange = Exchange(self.command, self.path, request, self._reused)
        self._reused = True
        self.server.proxy.pass_through(exchange, self._forward)
        exchange.ended = time.monotonic()
        if exchange.reply and not exchange.dropped:
            self._send(exchange.reply)
        else:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, exchange: Exchange) -> Reply:
        if self._upstream.sock:
            closed_while_idle = select.poll()
            closed_while_idle.register(self._upstream.sock, select.POLLIN)
            if closed_while_idle.poll(0):
                self._upstream.close()
        request = exchange.request
        self._upstream.request(exchange.method, exchange.path, request.body, _end_to_end(request))
        return Reply.read(self._upstream)

    def _send(self, reply: Reply) -> None:
        self.send_response_only(reply.status)
        for name, value in _end_to_end(reply).items():
            self.send_header(name, value)
        if reply.headers.get("connection") == "close":
            self.send_header("connection", "close")
        self.send_header("content-length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)


def _end_to_end(message: Message) -> dict[str, str]:
    return {name: value for name, value in message.headers.items() if name not in _FRAMING_HEADERS}
