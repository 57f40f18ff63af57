"""A progress line: redrawn in place on a terminal, and a line for each tenth elsewhere."""

import sys

BAR_WIDTH = 30
ERASE_LINE = "\r\033[K"


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._live = sys.stdout.isatty()
        self._tenths_shown = -1

    def show(self, done: int, detail: str) -> None:
        text = f"{done}/{self._total} orders, {detail}"
        if self._live:
            bar = ("#" * (BAR_WIDTH * done // self._total)).ljust(BAR_WIDTH, ".")
            end = "\n" if done == self._total else ""
            print(f"{ERASE_LINE}[{bar}] {text}", end=end, flush=True)
        elif (tenths := 10 * done // self._total) > self._tenths_shown:
            self._tenths_shown = tenths
            print(text)

    def say(self, message: str) -> None:
        print(ERASE_LINE + message if self._live else message)
