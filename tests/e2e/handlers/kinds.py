"""Three ways from a job to one scripted service, so that one test can serve them all."""

import shlex
import sys
import uuid
from pathlib import Path

import pytest

from e2e.support.application import function
from e2e.support.connectors import Service
from e2e.support.inbox import Inbox
from harness.waiting import wait_until
from harness.web import Reply

RELAY = Path(__file__).with_name("relay.py")
APPLY = function("")

every_kind = pytest.mark.parametrize("kind", ["http", "exec", "dispatch"])
called_kinds = pytest.mark.parametrize("kind", ["http", "exec"])
# Once a program's answer has been read, it goes the way of a web service's.
called_or_dispatched = pytest.mark.parametrize("kind", ["http", "dispatch"])
# For what no engine has a part in. The stand-in costs less than the real Camunda 7.
on_one_dialect = pytest.mark.parametrize("dialect", ["camunda8"])


def relay_to(service, *arguments):
    """The value of `exec`."""
    return shlex.join([sys.executable, "-IS", str(RELAY), str(service.port), *arguments])


def programs(service):
    """The process that relayed each job."""
    return [int(request.headers["Program"]) for request in service.requests.copy()]


def wait_for_outage(work, cause):
    """Until `status` shows the job type waiting, and gives that cause."""

    def shown():
        status = work.status()
        return status["state"] == "waiting" and cause in status["detail"]

    wait_until(shown, f"the job type to wait for {cause}")


class Results(Inbox):
    """An HTTP source that takes the results of dispatched jobs."""

    def __init__(self, lockstep, db):
        super().__init__(lockstep, db)
        self.add_source(None, name="results", results="yes", event_id="Delivery", business_id=None)

    def deliver(self, result):
        """Return the id of the event that carries it."""
        event = uuid.uuid4().hex
        assert self.post(result, {"Delivery": event}, source="results").status == 202
        return event


class Runtime(Service):
    """Accepts dispatched jobs. It delivers each answer to `results`, once it has that source."""

    results = None

    def answer(self, request):
        reply = super().answer(request)
        if not self.results or not reply or reply.status != 200:
            return reply
        try:
            self.results.deliver(reply.body)
        except OSError:
            return Reply(status=503)
        return Reply(status=204)
