"""An OAuth token server for the client-credentials grant, with faults on demand."""

import base64
import secrets
import ssl
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote_plus

from harness.loopback import LoopbackServer, Request, json_reply
from harness.web import Reply


@dataclass
class TokenRequest:
    at: float  # time.monotonic()
    form: dict[str, str]
    status: int


class IdentityServer(LoopbackServer):
    """Issues tokens at `token_url`. Its public attributes may be changed while it runs."""

    def __init__(
        self,
        *,
        lifetime: float = 300,
        audience: str | None = None,
        scope: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.client_id = "lockstep"
        self.client_secret = f"s&=+ %{secrets.token_hex(12)}"  # Survives only if form-encoded.
        self.lifetime = lifetime
        self.audience = audience
        self.scope = scope
        self.delay: float = 0  # Seconds before each answer.
        self.outage: int | None = None  # A status to give every request.
        self.requests: list[TokenRequest] = []
        self.tokens: list[str] = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._expiries: dict[str, float] = {}
        self._faults: deque[Reply] = deque()
        self._lock = threading.Lock()
        super().__init__(tls=tls)
        self.token_url = f"{self.origin}/oauth/token"

    @property
    def settings(self) -> dict[str, str | None]:
        """What an [engine] section needs to log in here."""
        names = ("token_url", "client_id", "client_secret", "audience", "scope")
        return {"auth": "oauth"} | {name: getattr(self, name) for name in names}

    def fail_next(self, status: int, *, times: int = 1, body: bytes = b"") -> None:
        self._faults.extend([Reply(body, status=status)] * times)

    def issue(self) -> str:
        token = secrets.token_urlsafe(24)
        self._expiries[token] = time.monotonic() + self.lifetime
        self.tokens.append(token)
        return token

    def revoke(self, *tokens: str) -> None:
        """Revokes the tokens named, or else all that have been issued."""
        for token in tokens or list(self.tokens):
            self._expiries.pop(token, None)

    def accepts(self, token: str) -> bool:
        return token in self._expiries and time.monotonic() < self._expiries[token]

    def answer(self, request: Request) -> Reply:
        arrived = time.monotonic()
        form = dict(parse_qsl(request.body.decode(errors="replace")))
        with self._lock:
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        self.stopping.wait(self.delay)
        with self._lock:
            self._in_flight -= 1
            reply = self._fault() or self._grant(request, form)
            self.requests.append(TokenRequest(arrived, form, reply.status))
        return reply

    def _fault(self) -> Reply | None:
        if self._faults:
            return self._faults.popleft()
        return _refusal(self.outage, "temporarily_unavailable") if self.outage else None

    def _grant(self, request: Request, form: Mapping[str, str]) -> Reply:
        is_form = request.headers.get_content_type() == "application/x-www-form-urlencoded"
        if (request.method, request.target) != ("POST", "/oauth/token") or not is_form:
            return _refusal(400, "invalid_request")
        if form.get("grant_type") != "client_credentials":
            return _refusal(400, "unsupported_grant_type")
        if _credentials(request, form) != (self.client_id, self.client_secret):
            return _refusal(401, "invalid_client")
        if self.audience not in (None, form.get("audience")):
            return _refusal(403, "access_denied")
        if self.scope not in (None, form.get("scope")):
            return _refusal(400, "invalid_scope")
        grant = {"access_token": self.issue(), "token_type": "Bearer", "expires_in": self.lifetime}
        return json_reply(200, grant)


def _credentials(request: Request, form: Mapping[str, str]) -> tuple[str | None, ...]:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return tuple(map(unquote_plus, base64.b64decode(encoded).decode().split(":", 1)))
    return form.get("client_id"), form.get("client_secret")


def _refusal(status: int, error: str) -> Reply:
    return json_reply(status, {"error": error})
