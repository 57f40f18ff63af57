"""The shop's application, customers and payment provider. They retry, and note what they hear."""

import http.client
import itertools
import json
import random
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg

from e2e.support.signatures import by_standard_webhooks
from faults.partners import REPEATS, SHELVES
from faults.stage import SECRET, TOKEN, Stage
from harness import web

CARD = "4000-1234-5678-9010"  # A personal value, which no handler asks the engine for.
MUG_PRICE = "7.50"
PAUSE = 0.2


class RunOver(Exception):
    """A caller was still trying when the run ended."""


@dataclass
class Records:
    placed: set[str] = field(default_factory=set)
    rolled_back: set[str] = field(default_factory=set)
    declining: set[str] = field(default_factory=set)
    paid: set[str] = field(default_factory=set)
    returned: set[str] = field(default_factory=set)
    # Each final answer to a command, by its name and key.
    answers: dict[tuple[str, str], list[web.Reply]] = field(
        default_factory=lambda: defaultdict(list)
    )
    refusals: list[str] = field(default_factory=list)
    retried: list[str] = field(default_factory=list)


class Callers:
    """Each public method is a thread's work. `closing` ends new business, and `over` all."""

    def __init__(
        self, stage: Stage, seed: int, closing: threading.Event, over: threading.Event
    ) -> None:
        self.records = Records()
        self._stage = stage
        self._seed = seed
        self._closing = closing
        self._over = over

    def _chance(self, caller: str) -> random.Random:
        return random.Random(f"{self._seed} {caller}")

    def _pause(self) -> None:
        if self._over.wait(PAUSE):
            raise RunOver

    def _post(self, path: str, body: bytes, headers: dict, again: tuple[int, ...]) -> web.Reply:
        headers = headers | {"content-type": "application/json"}
        for host in itertools.cycle(self._chance(f"{body}").sample(self._stage.hosts, 2)):
            try:
                reply = web.request("POST", host.inbox + path, body, headers)
                if reply.status not in again:
                    break
            except OSError, http.client.HTTPException:
                pass
            self.records.retried.append(path)
            self._pause()
        if reply.status >= 300:
            self.records.refusals.append(f"{path} {body} got {reply.status} {reply.body}")
        return reply

    def _command(self, name: str, key: str, **request: object) -> dict:
        headers = {"authorization": f"Bearer {TOKEN}", "idempotency-key": key, "prefer": "wait=3"}
        for _ in range(1 + (self._chance(name + key).random() < 2 * REPEATS)):
            reply = self._post(
                f"/commands/{name}", json.dumps(request).encode(), headers, (202, 503)
            )
            self.records.answers[name, key].append(reply)
        return reply.json

    def _transact(self, order: dict, *, commit: bool) -> None:
        call = "select warehouse.place_order(%s, %s, %s, %s, %s)"
        while True:
            try:
                with (
                    self._stage.cluster.shop.connect() as connection,
                    connection.transaction(force_rollback=not commit),
                ):
                    connection.execute(call, list(order.values()))
                return
            except psycopg.errors.UniqueViolation:
                return  # The attempt whose reply was lost had committed.
            except psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction:
                self._pause()

    def place_orders(self, name: str, has_room: Callable[[], bool]) -> None:
        chance = self._chance(name)
        for number in itertools.count(1):
            while not has_room() and not self._closing.wait(PAUSE):
                pass
            if self._closing.is_set():
                return
            key = f"order-{name}{number}"
            order = {
                "orderId": key,
                "sku": chance.choice(["kettle", "mug", "teapot"]),
                "shelf": chance.choice(SHELVES),
                "card": CARD,
                "declines": number % 10 == 1,
            }
            if number % 7 == 2:
                self._transact(order, commit=False)
                self.records.rolled_back.add(key)
                continue
            if order["declines"]:
                self.records.declining.add(key)
            if chance.random() < 0.3:
                self._transact(order, commit=True)
            else:
                self._command("place-order", key, **order)
            self.records.placed.add(key)
            # Mugs never run out, so this callback is early and not in vain.
            if order["sku"] == "mug":
                self._call_back(key, MUG_PRICE)

    def _call_back(self, order: str, amount: str) -> None:
        event = {"id": f"paid-{order}", "type": "paid", "orderId": order, "amount": amount}
        body = json.dumps(event).encode()
        for _ in range(1 + (self._chance(order).random() < REPEATS)):
            reply = self._post("/events/payments", body, by_standard_webhooks(SECRET, body), (503,))
            if reply.status < 300:
                self.records.paid.add(order)

    def report_payments(self) -> None:
        """Like a real provider, it sends nothing more once it has an acknowledgement."""
        charged = """
            select p.order_id, p.amount::text from shop.payments p
            join shop.orders o on o.id = p.order_id where o.status = 'IN_FULFILLMENT'"""
        while not self._over.wait(0.5):
            try:
                payments = self._stage.cluster.shop.rows(charged)
            except psycopg.OperationalError:
                continue
            for order, amount in payments:
                if order not in self.records.paid:
                    self._call_back(order, amount)

    def return_goods(self) -> None:
        for number in itertools.count(1):
            key = f"return-{number}"
            step = self._command("start-return", key, returnId=key, sku="mug")
            form = {"returnId": key, "taskId": step.get("taskId"), "condition": "used"}
            step = self._command("describe-return", key, **form)
            self._command("show-offer", key, returnId=key)
            self._command("accept-refund", key, returnId=key, taskId=step.get("taskId"))
            self.records.returned.add(key)
            if self._closing.wait(8):
                return
