"""Keeps the shop busy while the faults fall, and then lets it finish."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from faults.callers import Callers, RunOver
from faults.gauges import Gauges
from faults.partners import KafkaPartners
from faults.stage import Stage
from faults.strikes import deal

TRICKLE = 10  # Orders at once, when there are enough and only faults remain.
STALL_SECONDS = 120  # Without a job ending in the engine, while faults fall.
SETTLE_SECONDS = 30  # Likewise afterwards, and without an event leaving a queue.

_PROGRESS = """
    select (select count(*) from act_hi_procinst where end_time_ is null),
        (select count(end_time_) from act_hi_procinst where proc_def_key_ = 'packing'),
        (select count(end_time_) from act_hi_actinst where act_type_ = 'serviceTask')"""
_QUEUED = """
    select (select count(*) from lockstep.outbox_queue)
            + (select count(*) from lockstep.inbox_queue),
        (select count(*) from warehouse.scans)"""


class Trade:
    def __init__(self, stage: Stage, seed: int) -> None:
        self._stage, self._seed = stage, seed
        self._closing, self._over = threading.Event(), threading.Event()
        self._packed = self._jobs = 0
        self.callers = Callers(stage, seed, self._closing, self._over)
        self.kafka = KafkaPartners(stage.topics, seed)
        self.gauges = Gauges(stage)
        self.decks = deal(stage)

    @property
    def faults(self) -> int:
        return sum(len(deck.played) for deck in self.decks)

    def _has_room(self) -> bool:
        plan, placed = self._stage.plan, len(self.callers.records.placed)
        return placed - self._packed < (plan.orders_at_once if placed < plan.orders else TRICKLE)

    def _is_due(self) -> bool:
        """Faults keep step with the jobs, or on a slow machine they would leave no time for any."""
        plan = self._stage.plan
        return self.faults * plan.jobs < self._jobs * plan.faults

    def _is_enough(self) -> bool:
        plan = self._stage.plan
        return (
            len(self.callers.records.placed) >= plan.orders
            and self.faults >= plan.faults
            and all(deck.has_played_all for deck in self.decks)
        )

    def run(self) -> None:
        """Returns when all is done, or when nothing moves; the checker says what is left."""
        callers, closing, over = self.callers, self._closing, self._over
        with ThreadPoolExecutor(32) as threads:
            try:
                until_closing = [
                    *(threads.submit(callers.place_orders, name, self._has_room) for name in "abc"),
                    *(
                        threads.submit(deck.play, self._seed, closing, self._is_due)
                        for deck in self.decks
                    ),
                    threads.submit(callers.return_goods),
                    threads.submit(self.kafka.scan, closing),
                    threads.submit(self.gauges.watch, closing),
                ]
                until_over = [
                    threads.submit(callers.report_payments),
                    threads.submit(self.kafka.label, over),
                ]
                self._follow(until_closing, until_over)
            finally:
                closing.set()
                over.set()
        for thread in until_closing + until_over:
            if not isinstance(thread.exception(), RunOver):
                thread.result()

    def _follow(self, until_closing: list[Future], until_over: list[Future]) -> None:
        began = moved = shown = time.monotonic()
        before, queued = None, None
        with self._stage.history.connect() as history:
            while not any(each.done() and each.exception() for each in until_closing + until_over):
                time.sleep(1)
                now = time.monotonic()
                running, self._packed, self._jobs = history.execute(_PROGRESS).fetchone()
                if self._is_enough():
                    self._closing.set()
                if calm := all(each.done() for each in until_closing):
                    queued = self._stage.cluster.shop.rows(_QUEUED)[0]
                    if running == 0 and queued[0] == 0 and queued[1] >= len(self.kafka.scans):
                        return
                if before != (self._jobs, queued):
                    before, moved = (self._jobs, queued), now
                elif now - moved > (SETTLE_SECONDS if calm else STALL_SECONDS):
                    print("Nothing moves any more.")
                    return
                if now - shown >= 15:
                    shown = now
                    print(f"{now - began:4.0f} s: {self._jobs} jobs, {self.faults} faults")
