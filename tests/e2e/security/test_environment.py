"""The official clients' variables fill in what a Camunda 8 section leaves out."""

import base64

import pytest

from e2e.support.secrecy import assert_never_shown
from harness.identity import IdentityServer
from harness.lockstep import read_proc
from harness.tls import Front


def oauth_variables(identity):
    return {
        "CAMUNDA_CLIENT_ID": identity.client_id,
        "CAMUNDA_CLIENT_SECRET": identity.client_secret,
        "CAMUNDA_OAUTH_URL": identity.token_url,
        "CAMUNDA_TOKEN_AUDIENCE": identity.audience or "",
        "CAMUNDA_OAUTH_SCOPE": identity.scope or "",
    }


def authorization(lockstep, proxy):
    """The header that `check` sends."""
    lockstep.ctl("check")
    return proxy.seen()[-1].request.headers.get("authorization")


def test_the_variables_alone_describe_a_secured_cluster(app, authority, lockstep, proxy):
    tls = authority.server_context(require_client_certificate=True)
    certificate = authority.client_certificate(passphrase="open sesame")
    with (
        IdentityServer(tls=tls, audience="zeebe-api", scope="engine") as identity,
        Front(proxy.url, tls=tls, accepts_token=identity.accepts) as front,
    ):
        lockstep.configure({"engine": {"url": None}})
        lockstep.environment |= oauth_variables(identity) | {
            "CAMUNDA_REST_ADDRESS": front.url.removesuffix("/v2"),
            "CAMUNDA_AUTH_STRATEGY": "OAUTH",
            "CAMUNDA_MTLS_CA_PATH": str(authority.ca_file),
            "CAMUNDA_MTLS_CERT_PATH": str(certificate.cert_file),
            "CAMUNDA_MTLS_KEY_PATH": str(certificate.key_file),
            "CAMUNDA_MTLS_KEY_PASSPHRASE": "open sesame",
        }
        work = app.serve()
        work.run()

        for role in ("poller", "executor"):
            assert "CAMUNDA_" not in read_proc(lockstep.child(role), "environ")
        assert_never_shown(lockstep, identity.client_secret, "open sesame")
        lockstep.ctl("reload")
        work.run()


def test_the_older_and_the_java_clients_names_work_too(identity, lockstep, proxy):
    lockstep.configure({"engine": {"url": None}})
    variables = oauth_variables(identity)
    variables["CAMUNDA_AUTHORIZATION_SERVER_URL"] = variables.pop("CAMUNDA_OAUTH_URL")
    variables["CAMUNDA_TOKEN_SCOPE"] = variables.pop("CAMUNDA_OAUTH_SCOPE")
    lockstep.environment |= variables | {"ZEEBE_REST_ADDRESS": proxy.url}

    assert authorization(lockstep, proxy) == f"Bearer {identity.tokens[0]}"


def test_basic_authentication(lockstep, proxy):
    lockstep.environment |= {
        "CAMUNDA_BASIC_AUTH_USERNAME": "demo",
        "CAMUNDA_BASIC_AUTH_PASSWORD": "pä:ss",
    }

    assert base64.b64decode(authorization(lockstep, proxy).split()[1]).decode() == "demo:pä:ss"


def test_the_config_wins_setting_by_setting(identity, lockstep, proxy):
    lockstep.configure({"engine": {"client_secret": identity.client_secret}})
    lockstep.environment |= oauth_variables(identity) | {
        "CAMUNDA_REST_ADDRESS": identity.origin,
        "CAMUNDA_CLIENT_SECRET": "outdated",
    }

    assert authorization(lockstep, proxy) == f"Bearer {identity.tokens[0]}"


@pytest.mark.parametrize(
    ("settings", "variables", "header"),
    [
        pytest.param({"auth": "none"}, {}, None, id="auth in the config"),
        pytest.param({"token": "t"}, {"CAMUNDA_AUTH_STRATEGY": "OAUTH"}, "Bearer t", id="a token"),
        pytest.param({}, {"CAMUNDA_AUTH_STRATEGY": "NONE"}, None, id="the strategy"),
    ],
)
def test_a_chosen_kind_of_auth_overrules_stray_credentials(
    identity, lockstep, proxy, settings, variables, header
):
    lockstep.configure({"engine": settings})
    lockstep.environment |= oauth_variables(identity) | variables

    assert authorization(lockstep, proxy) == header
    assert identity.requests == []


@pytest.mark.parametrize("dialect", ["camunda7"])
def test_they_never_reach_camunda_7(identity, lockstep, proxy):
    lockstep.environment |= oauth_variables(identity)

    assert authorization(lockstep, proxy) is None


def test_with_two_clusters_they_describe_neither(identity, lockstep, proxy):
    lockstep.configure({"engine second": lockstep.sections["engine"]})
    lockstep.environment |= oauth_variables(identity)

    lockstep.ctl("check")

    assert [each.request.headers.get("authorization") for each in proxy.seen()] == [None, None]


def test_a_bad_value_is_blamed_on_its_variable(lockstep):
    lockstep.environment["CAMUNDA_AUTH_STRATEGY"] = "KERBEROS"

    assert "CAMUNDA_AUTH_STRATEGY" in lockstep.ctl("check", "--offline", expect=78).stderr
