"""TLS is always verified, in both directions if the server asks."""

import pytest

from e2e.support.secrecy import assert_never_shown
from harness.identity import IdentityServer
from harness.tls import Authority, Front

PASSPHRASE = "open sesame 1"


def settings_of(authority, certificate=None):
    files = vars(certificate) if certificate else {}
    return {"ca_file": authority.ca_file, **files}


@pytest.mark.parametrize("dialect", ["camunda7", "camunda8"])
def test_a_private_authority_is_trusted_once_named(app, authority, lockstep, proxy):
    with Front(proxy.url, tls=authority.server_context()) as front:
        lockstep.configure({"engine": {"url": front.url, **settings_of(authority)}})

        app.serve().run()


@pytest.mark.parametrize("flaw", ["no ca_file", "another authority", "another host"])
def test_a_server_that_cannot_be_verified_hears_nothing(
    app, authority, lockstep, proxy, tmp_path, flaw
):
    issuer = Authority(tmp_path) if flaw == "another authority" else authority
    certificate = issuer.server_certificate("DNS:other.invalid") if flaw == "another host" else None
    with Front(proxy.url, tls=issuer.server_context(certificate)) as front:
        trust = {} if flaw == "no ca_file" else settings_of(authority)
        lockstep.configure({"engine": {"url": front.url, "token": "t0ken", **trust}})
        app.serve()

        assert "certificate" in app.wait_for_engine("refused")

        assert "certificate" in lockstep.ctl("check", expect=1).stdout
        assert front.requests == []


def test_a_token_service_that_cannot_be_verified_gets_no_secret(authority, lockstep):
    with IdentityServer(tls=authority.server_context()) as identity:
        lockstep.configure({"engine": identity.settings})

        assert "certificate" in lockstep.ctl("check", expect=1).stdout

        assert identity.requests == []


@pytest.mark.parametrize("passphrase", [None, PASSPHRASE])
def test_the_client_certificate_goes_to_the_engine_and_the_token_service(
    app, authority, lockstep, proxy, passphrase
):
    tls = authority.server_context(require_client_certificate=True)
    own = settings_of(authority, authority.client_certificate(passphrase=passphrase))
    with (
        IdentityServer(tls=tls) as identity,
        Front(proxy.url, tls=tls, accepts_token=identity.accepts) as front,
    ):
        lockstep.configure(
            {"engine": {"url": front.url, "key_password": passphrase, **own, **identity.settings}}
        )

        app.serve().run()

        assert_never_shown(lockstep, PASSPHRASE)


@pytest.mark.parametrize("flaw", ["none", "a stranger's", "wrong password", "no password"])
def test_check_finds_a_client_certificate_that_does_not_work(
    authority, lockstep, proxy, tmp_path, flaw
):
    issuer = Authority(tmp_path) if flaw == "a stranger's" else authority
    certificate = issuer.client_certificate(passphrase=PASSPHRASE) if flaw != "none" else None
    password = {"wrong password": "wrong", "a stranger's": PASSPHRASE}.get(flaw)
    with Front(proxy.url, tls=authority.server_context(require_client_certificate=True)) as front:
        own = settings_of(authority, certificate)
        lockstep.configure({"engine": {"url": front.url, "key_password": password, **own}})

        results = lockstep.ctl_json("check", expect=1)

    assert [each["subject"] for each in results if each["result"] == "problem"] == [
        "engine default"
    ]
    assert front.requests == []
