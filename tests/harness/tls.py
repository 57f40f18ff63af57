"""What stands before a secured engine: certificates, a TLS front and a forward proxy."""

import contextlib
import http.client
import socket
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from urllib.parse import urlsplit

from harness import web
from harness.loopback import LoopbackServer, Request, hang_up
from harness.processes import LOOPBACK
from harness.web import Reply

_LOOPBACK_NAMES = (LOOPBACK, "localhost")
_HOP_BY_HOP = {
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
}


@dataclass
class Certificate:
    cert_file: Path
    key_file: Path


class Authority:
    """A private CA, with its files under `folder`. Two of them do not trust each other."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="ca-", dir=folder))
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]
        self._own: Certificate = self._certify(self._folder.name, extensions, ["-nodes"])
        self.ca_file = self._own.cert_file

    def server_certificate(self, names: str = "IP:127.0.0.1,DNS:localhost") -> Certificate:
        return self._issue("server", ["extendedKeyUsage=serverAuth", f"subjectAltName={names}"])

    def client_certificate(
        self, name: str = "lockstep", *, passphrase: str | None = None
    ) -> Certificate:
        return self._issue(name, ["extendedKeyUsage=clientAuth"], passphrase)

    def server_context(
        self, certificate: Certificate | None = None, *, require_client_certificate: bool = False
    ) -> ssl.SSLContext:
        """For the `tls` argument of a Front or an IdentityServer."""
        certificate = certificate or self.server_certificate()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate.cert_file, certificate.key_file)
        if require_client_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.ca_file)
        return context

    def client_context(self, certificate: Certificate | None = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if certificate:
            context.load_cert_chain(certificate.cert_file, certificate.key_file)
        return context

    def _issue(
        self, name: str, extensions: Sequence[str], passphrase: str | None = None
    ) -> Certificate:
        options = ["-CA", str(self._own.cert_file), "-CAkey", str(self._own.key_file)]
        options += ["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]
        return self._certify(name, ["basicConstraints=CA:FALSE", *extensions], options)

    def _certify(self, name: str, extensions: Sequence[str], options: Sequence[str]) -> Certificate:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        made = Certificate(folder / "cert.pem", folder / "key.pem")
        # Without a config of its own, openssl adds the extensions of the machine's.
        command = ["openssl", "req", "-x509", "-config", "/dev/null", "-days", "2"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
        command += ["-keyout", str(made.key_file), "-out", str(made.cert_file), *options]
        for extension in extensions:
            command += ["-addext", extension]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        return made


@dataclass
class Passage:
    """A request that a front or a proxy saw, and whether it let it through."""

    method: str
    target: str
    headers: Message
    admitted: bool


class Front(LoopbackServer):
    """Serves a plain-HTTP engine at `url`, over TLS or only to valid bearer tokens or both."""

    def __init__(
        self,
        engine_url: str,
        *,
        tls: ssl.SSLContext | None = None,
        accepts_token: Callable[[str], bool] | None = None,
    ) -> None:
        self._engine = urlsplit(engine_url)
        assert self._engine.scheme == "http", f"cannot forward to {engine_url}"
        self.accepts_token = accepts_token
        self.requests: list[Passage] = []
        super().__init__(tls=tls)
        self.url = self.origin + self._engine.path

    def answer(self, request: Request) -> Reply:
        token = request.bearer_token
        admitted = not self.accepts_token or bool(token and self.accepts_token(token))
        self.requests.append(Passage(request.method, request.target, request.headers, admitted))
        if not admitted:
            return Reply(status=401, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})
        return _forward(request, f"http://{self._engine.netloc}{request.target}")


class ForwardProxy(LoopbackServer):
    """An HTTP proxy at `url`, plain and CONNECT, that reaches only the loopback `ports`."""

    def __init__(self, *ports: int) -> None:
        self.ports = set(ports)
        self.requests: list[Passage] = []
        super().__init__()
        self.url = self.origin

    def answer(self, request: Request) -> Reply | None:
        is_tunnel = request.method == "CONNECT"
        target = urlsplit(f"//{request.target}" if is_tunnel else request.target)
        port = target.port or 0
        admitted = target.hostname in _LOOPBACK_NAMES and port in self.ports
        self.requests.append(Passage(request.method, request.target, request.headers, admitted))
        if not admitted:
            return Reply(status=403)
        if is_tunnel:
            return _tunnel(request.connection, port)
        return _forward(request, target._replace(netloc=f"{LOOPBACK}:{port}").geturl())


def _forward(request: Request, url: str) -> Reply:
    try:
        reply = web.request(request.method, url, request.body or None, _end_to_end(request))
    except OSError, http.client.HTTPException:
        return Reply(status=502)
    return Reply(reply.body, _end_to_end(reply), reply.status)


def _end_to_end(message: Request | Reply) -> dict[str, str]:
    headers = message.headers.items()
    return {name: value for name, value in headers if name.lower() not in _HOP_BY_HOP}


def _tunnel(client: socket.socket, port: int) -> Reply | None:
    try:
        upstream = socket.create_connection((LOOPBACK, port))
    except OSError:
        return Reply(status=502)
    with upstream:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        replies = threading.Thread(target=_copy, args=(upstream, client), daemon=True)
        replies.start()
        _copy(client, upstream)
        replies.join()
    return None


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    hang_up(sink)
