"""Plays a payment provider. Its signed callbacks come early for some orders, twice for some."""

import base64
import configparser
import contextlib
import hmac
import json
import time
from decimal import Decimal

import psycopg

from demo import FILES
from demo.shop import Shop
from harness import web

REPEAT_EVERY = 4

_CHARGED = "select order_id, amount from shop.payments"
# Mugs never run out, so none of these orders is cancelled after it was paid.
_PAID_IN_ADVANCE = """
    select o.id, o.quantity * p.price
    from shop.orders o join shop.products p using (sku)
    where sku = 'mug' order by o.id limit 40"""


def _signing_key() -> bytes:
    config = configparser.ConfigParser(interpolation=None)
    config.read(FILES / "lockstep.conf")
    return base64.b64decode(config["source payments"]["secret"].removeprefix("whsec_"))


class Provider:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        self._key = _signing_key()
        self._reported: set[str] = set()

    def report_advance_payments(self) -> int:
        return self._report(_PAID_IN_ADVANCE)

    def report_charges(self, *, again: bool = False) -> int:
        return self._report(_CHARGED, again)

    def serve_forever(self) -> None:
        """For orders placed later. It tries again while Lockstep or the database is stopped."""
        while True:
            with contextlib.suppress(OSError, RuntimeError, psycopg.OperationalError):
                self.report_charges()
            time.sleep(1)

    def _report(self, query: str, again: bool = False) -> int:
        news = [row for row in self._shop.database.rows(query) if row[0] not in self._reported]
        for order, amount in news:
            self._call_back(order, amount)
            self._reported.add(order)
            if again or len(self._reported) % REPEAT_EVERY == 0:
                self._call_back(order, amount)
        return len(news)

    def _call_back(self, order: str, amount: Decimal) -> None:
        """Signed as Standard Webhooks specifies."""
        event, now = f"payment-for-{order}", str(int(time.time()))
        body = json.dumps({"type": "payment.succeeded", "orderId": order, "amount": str(amount)})
        signature = hmac.digest(self._key, f"{event}.{now}.{body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": event,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        url = f"{self._shop.inbox_url}/events/payments"
        reply = web.request("POST", url, body.encode(), headers)
        if reply.status not in (200, 202):
            raise RuntimeError(f"{event} got {reply.status}: {reply.body!r}")
