"""Holds the inbox's answers against docs/openapi.yaml."""

import copy
import functools
import json
import re

import fastjsonschema
import yaml

from harness import CHECKOUT

_UNROUTED = {"content": {"application/problem+json": {"schema": {}}}}


@functools.cache
def description():
    return yaml.safe_load((CHECKOUT / "docs/openapi.yaml").read_text())


def check_reply(method, target, reply):
    response = _documented_response(method, target, reply.status)
    for name, header in response.get("headers", {}).items():
        if header.get("required") or name.lower() in reply.headers:
            _check(header["schema"], reply.headers[name.lower()])
    if "content" not in response:
        assert reply.body == b""
        return
    media_type = reply.headers["content-type"].partition(";")[0]
    schema = response["content"][media_type]["schema"]
    _check(schema, reply.json if media_type.endswith("json") else reply.body.decode())
    if reply.status >= 400:
        check_schema("Problem", reply.json)
        assert reply.json["status"] == reply.status


def check_schema(name, value):
    _check({"$ref": f"#/components/schemas/{name}"}, value)


def _documented_response(method, target, status):
    for template, operations in description()["paths"].items():
        fits = re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), target.partition("?")[0])
        if fits and (operation := operations.get(method.lower())):
            responses = operation["responses"]
            response = responses.get(str(status)) or responses.get(f"{status // 100}XX")
            assert response, f"{method} {template} is not documented to answer {status}"
            if "$ref" in response:
                return description()["components"]["responses"][response["$ref"].split("/")[-1]]
            return response
    assert status in (404, 405), f"{method} {target} is not documented"
    return _UNROUTED


def _check(schema, value):
    try:
        _validator(json.dumps(schema))(value)
    except fastjsonschema.JsonSchemaValueException as error:
        raise AssertionError(f"{value!r} breaks the description: {error.message}") from None


@functools.cache
def _validator(schema):
    # Compiling rewrites the references in place.
    components = {"schemas": copy.deepcopy(description()["components"]["schemas"])}
    return fastjsonschema.compile({"components": components} | json.loads(schema))
