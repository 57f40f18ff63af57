"""Lets the demo hand the terminal back while the process that owns its servers lives on."""

import os
import signal
import sys
from collections.abc import Callable


def fork_keeper() -> Callable[[int], None]:
    """Return in a child process, with a function that ends the command with a given status.

    The parent only stands in for the command. If the child exits first, so does the parent.
    """
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os.kill(child, signal.SIGTERM))
        status = os.read(reading, 1)
        sys.exit(status[0] if status else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.close(reading)
    os.setsid()

    def detach(status: int) -> None:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            os.dup2(nowhere, stream.fileno())
        os.write(writing, bytes([status]))

    return detach
