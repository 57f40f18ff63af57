"""The other end of an http destination."""

from harness.loopback import LoopbackServer
from harness.web import Reply


class Receiver(LoopbackServer):
    """Accepts every request, and keeps it. Faults come from a proxy in front."""

    def __init__(self, port=0, tls=None):
        self.requests = []
        super().__init__(port, tls)
        self.url = f"{self.origin}/events"

    def answer(self, request):
        self.requests.append(request)
        return Reply(status=204)

    def events(self):
        """The ids of the events received, in order, repeats included."""
        return [request.headers["Idempotency-Key"] for request in self.requests.copy()]


def carrying(event):
    """Matches the requests for one event."""
    return lambda exchange: exchange.request.headers["idempotency-key"] == event
