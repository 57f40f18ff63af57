"""Timers and waiting. No thread ticks: whoever takes the lock first runs what is due."""

import heapq
import itertools
import threading
import time
from datetime import UTC, datetime


def timestamp():
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Clock:
    def __init__(self):
        self.lock = threading.Condition()
        self._timers = []
        self._order = itertools.count()
        self._stopped = False

    def after(self, milliseconds, action):
        timer = (time.monotonic() + milliseconds / 1000, next(self._order), action)
        heapq.heappush(self._timers, timer)
        if self._timers[0] is timer:
            self.wake_waiters()

    def run_due(self):
        while self._timers and self._timers[0][0] <= time.monotonic():
            heapq.heappop(self._timers)[2]()

    def wait_for(self, condition, milliseconds):
        """Lets go of the lock until the condition holds or the time is up; says which."""
        end = time.monotonic() + milliseconds / 1000
        while not condition():
            if self._stopped or time.monotonic() >= end:
                return False
            wake = min(end, self._timers[0][0]) if self._timers else end
            self.lock.wait(wake - time.monotonic())
            self.run_due()
        return True

    def wake_waiters(self):
        self.lock.notify_all()

    def stop(self):
        self._stopped = True
        self.wake_waiters()
