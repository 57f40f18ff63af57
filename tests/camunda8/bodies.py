"""Decodes request bodies as strictly as the gateway does."""

import email.parser
import email.policy
import json

from camunda8.engine.rejections import Violation, malformed


def decode(content_type, content):
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "application/json":
        return _json(content)
    if media_type == "multipart/form-data":
        return _form(content_type, content)
    raise Violation(415, "Unsupported Media Type", f"a body of type '{content_type}'")


def _json(content):
    try:
        return json.loads(content.decode(), parse_int=_integer, parse_constant=_refuse)
    except ValueError as error:
        raise malformed(f"the body is not JSON: {error}") from None


def _integer(text):
    """The engine keeps integers of 64 bits, and any other number as a double."""
    return int(text) if -(2**63) <= int(text) < 2**63 else float(text)


def _refuse(constant):
    raise ValueError(f"{constant} is not a number")


def _form(content_type, content):
    """Files become lists of (name, content) under their field's name."""
    parser = email.parser.BytesParser(policy=email.policy.HTTP)
    form = {}
    message = parser.parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content)
    for part in message.iter_parts():
        field = part.get_param("name", header="content-disposition")
        value = part.get_payload(decode=True)
        if part.get_filename():
            form.setdefault(field, []).append((part.get_filename(), value))
        else:
            form[field] = value.decode(errors="replace")
    return form
