"""The token server, the TLS front and the forward proxy refuse what they should."""

import http.client
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness import web
from harness.identity import IdentityServer
from harness.tls import Authority, ForwardProxy, Front
from harness.waiting import wait_until


@pytest.fixture
def identity():
    with IdentityServer(audience="zeebe-api") as server:
        yield server


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


def log_in(identity, **changes):
    form = {
        "grant_type": "client_credentials",
        "client_id": identity.client_id,
        "client_secret": identity.client_secret,
        "audience": "zeebe-api",
    }
    headers = {"content-type": "application/x-www-form-urlencoded"}
    return web.request("POST", identity.token_url, urlencode(form | changes).encode(), headers)


def get(port, context=None, *, target="/v2/topology", token=None, tunnel=None):
    if context:
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", port)
    with closing(connection):
        if tunnel:
            connection.set_tunnel("127.0.0.1", tunnel)
        connection.request("GET", target, None, {"authorization": f"Bearer {token}"})
        return web.Reply.read(connection).status


def test_tokens_need_the_right_credentials_and_expire(identity):
    assert log_in(identity, client_secret="wrong").status == 401
    assert log_in(identity, audience="other").status == 403
    identity.lifetime = 0.05
    token = log_in(identity).json["access_token"]
    wait_until(lambda: not identity.accepts(token), "the token to expire")


def test_faults_come_in_the_order_asked_for(identity):
    identity.fail_next(503, times=2)
    identity.outage = 429
    for _ in range(3):
        log_in(identity)
    identity.outage = None
    log_in(identity)
    assert [request.status for request in identity.requests] == [503, 503, 429, 200]
    assert identity.most_in_flight == 1


def test_overlapping_token_requests_are_counted(identity):
    identity.delay = 600
    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            pool.submit(log_in, identity)
        try:
            wait_until(lambda: identity.most_in_flight == 3, "three requests at once")
        finally:
            identity.stop()


def test_the_front_admits_a_token_until_it_is_revoked(stand_in, identity):
    token = log_in(identity).json["access_token"]
    with Front(stand_in.url, accepts_token=identity.accepts) as front:
        assert get(front.port, token=token) == 200
        identity.revoke()
        assert get(front.port, token=token) == 401


def test_the_front_needs_trust_in_both_directions(stand_in, authority, tmp_path):
    stranger = Authority(tmp_path)
    tls = authority.server_context(require_client_certificate=True)
    with Front(stand_in.url, tls=tls) as front:
        assert get(front.port, authority.client_context(authority.client_certificate())) == 200
        with pytest.raises(ssl.SSLCertVerificationError):
            get(front.port, stranger.client_context())
        for certificate in (None, stranger.client_certificate()):
            with pytest.raises((ssl.SSLError, ConnectionError)):
                get(front.port, authority.client_context(certificate))
        assert len(front.requests) == 1


def test_certificates_can_name_the_wrong_host_or_need_a_passphrase(stand_in, authority):
    locked = authority.client_certificate(passphrase="secret")
    context = authority.client_context()
    with pytest.raises(ssl.SSLError):
        context.load_cert_chain(locked.cert_file, locked.key_file, "wrong")
    context.load_cert_chain(locked.cert_file, locked.key_file, "secret")

    tls = authority.server_context(authority.server_certificate("DNS:other.invalid"))
    with Front(stand_in.url, tls=tls) as front, pytest.raises(ssl.SSLError, match="mismatch"):
        get(front.port, context)


def test_the_forward_proxy_reaches_only_the_ports_it_was_given(stand_in, authority):
    with (
        Front(stand_in.url, tls=authority.server_context()) as front,
        ForwardProxy(stand_in.port) as proxy,
    ):
        assert get(proxy.port, target=f"{stand_in.url}/topology") == 200
        with pytest.raises(OSError, match="403"):
            get(proxy.port, authority.client_context(), tunnel=front.port)
        proxy.ports.add(front.port)
        assert get(proxy.port, authority.client_context(), tunnel=front.port) == 200
