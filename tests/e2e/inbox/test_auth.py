"""Who may send events: signatures over the raw bytes, credentials, rotation and replay windows."""

import base64

import pytest

from e2e.support.inbox import encode
from e2e.support.signatures import (
    PROOFS,
    SIGNATURE_HEADER,
    by_standard_webhooks,
    by_stripe,
    digest,
    new_secret,
)

SECRET = new_secret("stripe", "current")


def secure(inbox, auth, **settings):
    header = SIGNATURE_HEADER if auth == "hmac" else None
    inbox.add_source(auth=auth, signature_header=header, **settings)


@pytest.mark.parametrize("auth", ["standard-webhooks", "stripe", "hmac"])
def test_a_signature_covers_the_bytes_as_they_were_sent(auth, db, inbox, lockstep):
    secure(inbox, auth, secret=SECRET)
    lockstep.start()
    body = '\r\n{ "n" :\t1,\n\n  "id":"e1" , "name": "Zoë \\u00eb"}  \n'.encode()
    headers = PROOFS[auth](SECRET, body)

    assert inbox.post(body.replace(b"\t1", b"\t2"), headers).status == 401
    assert inbox.post(body.strip(), headers).status == 401
    assert inbox.statuses() == {}
    assert [inbox.post(body, headers).status for _ in range(2)] == [202, 200]
    assert inbox.post(body.replace(b"\t1", b"\t2"), headers).status == 401

    inbox.wait_for_all(1)
    assert db.rows("select body, duplicates from lockstep.inbox_events") == [(body, 1)]
    assert inbox.handled() == ["e1"]


@pytest.mark.parametrize("auth", PROOFS)
def test_only_the_listed_secrets_count_and_they_can_be_rotated(auth, inbox, lockstep):
    old, current, new = (new_secret(auth, word) for word in ("old", "current", "new"))
    secure(inbox, auth, secret_file=inbox.secret_file(old, current))
    lockstep.start()

    def statuses(prefix):
        bodies = {
            secret: encode({"id": f"{prefix}{n}"}) for n, secret in enumerate((old, current, new))
        }
        return [inbox.post(body, PROOFS[auth](key, body)).status for key, body in bodies.items()]

    assert statuses("before") == [202, 202, 401]
    body = encode({"id": "refused"})
    proof = PROOFS[auth](current, body)
    for name, value in proof.items():
        for damaged in (None, "", value[:-4], f"{value}AAAA", value[: len(value) // 2], "=, ,="):
            assert inbox.post(body, proof | {name: damaged}).status == 401, (name, damaged)

    inbox.secret_file(current, new)
    inbox.reload()

    assert statuses("after") == [401, 202, 202]
    inbox.wait_for_all(4)


@pytest.mark.parametrize("auth", ["standard-webhooks", "stripe"])
def test_a_signature_is_good_only_within_the_tolerance(auth, inbox, lockstep):
    secure(inbox, auth, secret=SECRET)
    secure(inbox, auth, secret=SECRET, name="patient", tolerance="15m")
    lockstep.start()

    def status(age, source="payments"):
        body = encode({"id": f"aged {age}"})
        return inbox.post(body, PROOFS[auth](SECRET, body, age), source=source).status

    assert [status(age) for age in (270, -270, 310, 600, -600)] == [202, 202, 401, 401, 401]
    assert [status(age, "patient") for age in (600, 910)] == [202, 401]


def test_one_good_signature_among_several_is_enough(inbox, lockstep):
    secure(inbox, "standard-webhooks", secret=SECRET)
    secure(inbox, "stripe", secret=SECRET, name="stripe")
    lockstep.start()
    body = encode({"id": "e1"})
    wrong = bytes(32)

    headers = by_standard_webhooks(SECRET, body)
    others = f"v1a,{base64.b64encode(bytes(64)).decode()} v1,{base64.b64encode(wrong).decode()}"
    headers["webhook-signature"] = f"{others} {headers['webhook-signature']}"
    assert inbox.post(body, headers).status == 202

    moment, signature = by_stripe(SECRET, body)["Stripe-Signature"].split(",")
    for rest, status in (
        (signature.replace("v1=", "v0="), 401),
        (f"v1={wrong.hex()},{signature},v0={wrong.hex()}", 202),
    ):
        headers = {"Stripe-Signature": f"{moment},{rest}"}
        assert inbox.post(body, headers, source="stripe").status == status


def test_an_hmac_may_be_hex_or_base64(inbox, lockstep):
    secure(inbox, "hmac", secret=SECRET)
    lockstep.start()
    body = encode({"id": "e1"})
    mac = digest(SECRET, body)

    statuses = [
        inbox.post(body, {SIGNATURE_HEADER.lower(): spelling}).status
        for spelling in (mac.hex(), mac.hex().upper(), base64.b64encode(mac).decode())
    ]

    assert statuses == [202, 200, 200]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"auth": None}, "auth"),
        ({"auth": "bearer"}, "secret"),
        ({"auth": "hmac", "secret": SECRET}, "signature_header"),
        ({"message": "paid"}, "message"),
        ({"auth": "bearer", "secret": SECRET, "tolerance": "1m"}, "tolerance is not used"),
        ({"ttl": "1m"}, "ttl is not used"),
    ],
)
def test_a_source_that_is_half_configured_is_a_mistake(advice, inbox, lockstep, settings):
    inbox.add_source(**settings)

    assert advice in lockstep.ctl("check", "--offline", expect=78).stderr
