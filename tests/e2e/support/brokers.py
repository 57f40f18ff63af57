"""What the tests of brokers/ share: the choice of broker, messages, and the loop of a job."""

import pytest

from e2e.support.application import function
from e2e.support.connectors import completed
from harness.broker import Message
from harness.waiting import wait_for_value, wait_until

on_kafka = pytest.mark.parametrize("kind", ["kafka"])
on_amqp = pytest.mark.parametrize("kind", ["amqp"])

# By Kafka's default, the partitions of a member that was killed lie idle for 45 s.
SHORT_SESSIONS = {"kafka.session.timeout.ms": 3000, "kafka.heartbeat.interval.ms": 200}

APPLY = function(
    "update effects set note = p_receipt where job_id = job.job_id;", arguments="p_receipt text"
)


def event(event_id, order="a", **fields):
    """As the source of the fixture `orders` reads it."""
    return Message.of({"id": event_id, "order": order, **fields}, order)


def numbered(count, keys=7, first=0, **fields):
    return [event(f"e{n}", f"key-{n % keys}", n=n, **fields) for n in range(first, first + count)]


def by_key(pairs):
    """The values of each key, in their order."""
    lanes = {}
    for key, value in pairs:
        lanes.setdefault(key, []).append(value)
    return lanes


def health(lockstep, section):
    kind, name = section.split()
    return lockstep.status().get(f"{kind}s", {}).get(name, {})


def wait_for_health(lockstep, section, *states, about=""):
    """`section` is such as "source orders". Its detail must hold the word `about`."""

    def reached():
        now = health(lockstep, section)
        return now.get("state") in states and about in now.get("detail", "").lower()

    try:
        wait_until(reached, f"{section} to be {' or '.join(states)} {about}")
    except TimeoutError as error:
        error.add_note(str(health(lockstep, section)))
        raise


class Loop:
    """A job type that is dispatched to `jobs`, and answered through `results`."""

    def __init__(self, app, jobs, results, dead_letters):
        self.jobs, self.results, self.dead_letters = jobs, results, dead_letters
        self._app = app

    def add(self, **settings):
        return self._app.add(None, dispatch="jobs", apply=self._app.define(APPLY), **settings)

    def serve(self, **settings):
        work = self.add(**settings)
        self._app.lockstep.start()
        return work

    def job(self, number=1):
        return self.jobs.wait_for(number)[number - 1].json

    def send(self, body):
        """Return the status and the detail with which this result ends."""
        finished = "select status, detail from lockstep.inbox_events where status <> 'pending'"
        before = len(self._app.db.rows(finished))
        self.results.send([Message(body) if isinstance(body, bytes) else Message.of(body)])
        wait_for_value(lambda: len(self._app.db.rows(finished)), before + 1)
        return self._app.db.rows(f"{finished} order by position")[-1]

    def complete(self, job, receipt="r-1"):
        return self.send(completed(job, receipt=receipt))
