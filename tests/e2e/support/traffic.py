"""The proxy between Lockstep and its engine, with matchers named by what a request means."""

import itertools

from harness.proxy import Proxy
from harness.waiting import wait_until


class EngineProxy(Proxy):
    def __init__(self, engine, upstream=None):
        """`upstream` is another way to the engine, such as a secured one."""
        super().__init__(upstream or engine.url)
        # Camunda 8 shows neither locks nor past failures, so its client reads them off the proxy.
        engine.proxy = self
        self.wire = engine.wire
        self.fetch = self._means("fetch")
        self.complete = self._means("complete")
        self.fail = self._means("fail")
        self.bpmn_error = self._means("bpmn_error")
        self.renew = self._means("renew")
        self.release = self._means("release")
        self.start = self._commands("start")
        self.message = self._commands("message")
        self.cancel = self._commands("cancel")
        self.user_task = self._commands("user_task")

    def _commands(self, kind):
        return lambda exchange: self.wire.command(exchange) == kind

    def _means(self, meaning):
        return lambda exchange: self.wire.meaning(exchange) == meaning

    def delivery(self, exchange):
        """Matches a fetch that came back with jobs."""
        return self.fetch(exchange) and self.wire.delivered(exchange)

    def delivered(self):
        """Every job handed out so far, once for each time."""
        return [job for fetch in self.seen(self.fetch) for job in self.wire.delivered(fetch)]

    def open_fetches(self):
        return [fetch for fetch in self.seen(self.fetch) if fetch.ended is None]

    def wait_for(self, matcher, count=1):
        """Wait until `count` matching requests have arrived, and return all there are."""
        wait_until(lambda: len(self.seen(matcher)) >= count, f"{count} matching requests")
        return self.seen(matcher)

    def wait_for_more(self, matcher, count=1):
        self.wait_for(matcher, len(self.seen(matcher)) + count)


def every(nth, matcher):
    """Matches each `nth` of what `matcher` matches."""
    counter = itertools.count(1)
    return lambda exchange: matcher(exchange) and next(counter) % nth == 0
