"""One HTTP request, straight to its server whatever proxy the environment names."""

import http.client
import json
import uuid
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit


@dataclass
class Message:
    """What requests and replies share. Header names are in lower case."""

    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def json(self) -> Any:
        return json.loads(self.body) if self.body else None

    @json.setter
    def json(self, document: Any) -> None:
        self.body = json.dumps(document).encode()
        self.headers["content-type"] = "application/json"


@dataclass
class Reply(Message):
    status: int = 200

    @classmethod
    def read(cls, connection: http.client.HTTPConnection) -> Reply:
        response = connection.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()}
        return cls(response.read(), headers, response.status)


def multipart(field: str, filename: str, content: bytes, **texts: str | None) -> Message:
    """A form that uploads one file, with those of `texts` that are set."""
    parts = {f'name="{field}"; filename="{filename}"': content}
    parts |= {f'name="{name}"': text.encode() for name, text in texts.items() if text}
    boundary = uuid.uuid4().hex
    lines = []
    for label, data in parts.items():
        lines += [f"--{boundary}\r\nContent-Disposition: form-data; {label}\r\n".encode(), data]
    body = b"\r\n".join([*lines, f"--{boundary}--\r\n".encode()])
    return Message(body, {"content-type": f"multipart/form-data; boundary={boundary}"})


def request(
    method: str, url: str, body: bytes | None = None, headers: Mapping[str, str] = {}
) -> Reply:
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=120)) as connection:
        target = parts._replace(scheme="", netloc="").geturl()
        connection.request(method, target, body, dict(headers))
        return Reply.read(connection)
