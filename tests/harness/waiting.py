"""Waiting for a condition instead of for a guessed time."""

import time
from collections.abc import Callable

PATIENCE = 30.0  # Seconds. Only a failure waits this long, so it can allow for a crowded machine.


def _intervals(timeout: float) -> Callable[[], bool]:
    """Return a function that pauses, a little longer each time, and says whether time is left."""
    started = time.monotonic()

    def pause() -> bool:
        elapsed = time.monotonic() - started
        time.sleep(min(0.02 + elapsed / 10, 0.25))
        return elapsed < timeout

    return pause


def wait_until[T](probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Return the first true value of `probe`; `what` completes "waited for ..."."""
    pause = _intervals(timeout)
    while not (value := probe()):
        if not pause():
            raise TimeoutError(f"waited {timeout:g} s for {what}")
    return value


def wait_for_value[T](probe: Callable[[], T], expected: T, timeout: float = PATIENCE) -> None:
    """Wait until `probe` gives `expected`; a timeout shows what it gave instead."""
    pause = _intervals(timeout)
    while (value := probe()) != expected:
        if not pause():
            raise TimeoutError(f"waited {timeout:g} s for {expected!r}, last saw {value!r}")


def holds_for(seconds: float, probe: Callable[[], object]) -> bool:
    """Whether `probe` stays true throughout, for claims that are about a span of time."""
    pause = _intervals(seconds)
    while probe():
        if not pause():
            return True
    return False
