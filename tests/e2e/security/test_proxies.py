"""An HTTP proxy between Lockstep and the engine."""

import base64
from urllib.parse import urlsplit

import pytest

from e2e.support.secrecy import assert_never_shown
from harness.tls import ForwardProxy, Front


@pytest.fixture
def forward(identity, proxy):
    with ForwardProxy(urlsplit(proxy.url).port, identity.port) as forward:
        yield forward


def test_the_engine_and_the_token_service_are_reached_through_it(forward, app, identity, lockstep):
    with_password = forward.url.replace("//", "//clerk:hunter2@")
    lockstep.configure({"engine": {"proxy": with_password, **identity.settings}})

    app.serve().run()

    targets = [each.target for each in forward.requests]
    assert identity.token_url in targets
    assert any(target.endswith("/completion") for target in targets)
    logins = {each.headers["Proxy-Authorization"] for each in forward.requests}
    assert logins == {f"Basic {base64.b64encode(b'clerk:hunter2').decode()}"}
    assert_never_shown(lockstep, "hunter2")


def test_tls_is_tunnelled(forward, app, authority, lockstep, proxy):
    with Front(proxy.url, tls=authority.server_context()) as front:
        forward.ports.add(front.port)
        lockstep.configure(
            {"engine": {"url": front.url, "ca_file": authority.ca_file, "proxy": forward.url}}
        )

        app.serve().run()

    assert {each.method for each in forward.requests} == {"CONNECT"}


@pytest.mark.parametrize(("setting", "used"), [(None, True), ("none", False)])
def test_the_usual_variable_counts_unless_the_config_says_none(
    forward, app, lockstep, setting, used
):
    lockstep.environment["http_proxy"] = forward.url
    lockstep.configure({"engine": {"proxy": setting}})

    app.serve().run()

    assert bool(forward.requests) == used


def test_a_proxy_that_refuses_is_not_gone_around(forward, lockstep, proxy):
    forward.ports.clear()
    lockstep.configure({"engine": {"proxy": forward.url}})

    assert "403" in lockstep.ctl("check", expect=1).stdout

    assert proxy.seen() == []
