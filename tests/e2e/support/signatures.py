"""The headers by which senders prove themselves. Two kinds come from their makers' libraries."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime

import standardwebhooks

SIGNATURE_HEADER = "X-Hub-Signature-256"


def new_secret(auth, word):
    if auth == "basic":
        return f"user-{word}:pass:{word}"
    return "whsec_" + base64.b64encode(word.encode().ljust(32, b"\xfb")).decode()


def by_standard_webhooks(secret, body, age=0):
    event_id, moment = json.loads(body)["id"], int(time.time()) - age
    signer = standardwebhooks.Webhook(secret)
    signature = signer.sign(event_id, datetime.fromtimestamp(moment, UTC), body.decode())
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(moment),
        "webhook-signature": signature,
    }


def by_stripe(secret, body, age=0):
    import stripe  # Slow to import, and few tests need it.

    header = stripe.WebhookSignature.generate_signature_header(
        body.decode(), secret, timestamp=int(time.time()) - age
    )
    return {"Stripe-Signature": header}


def digest(secret, body):
    return hmac.digest(secret.encode(), body, "sha256")


PROOFS = {
    "standard-webhooks": by_standard_webhooks,
    "stripe": by_stripe,
    "hmac": lambda secret, body: {SIGNATURE_HEADER: f"sha256={digest(secret, body).hex()}"},
    "bearer": lambda secret, _: {"Authorization": f"Bearer {secret}"},
    "basic": lambda secret, _: {
        "Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"
    },
}
