"""Reads a worker's Camunda 8 requests as they pass the harness's proxy."""

import re
import time

from harness.engine import classify
from harness.proxy import answer

_REQUEST = re.compile(r"/jobs/(?:(?P<job>\d+)/?)?(?P<verb>\w*)$")
_MEANINGS = {
    "activation": "fetch",
    "completion": "complete",
    "failure": "fail",
    "error": "bpmn_error",
}
_COMMANDS = {
    "start": r"POST .*/process-instances",
    "message": r"POST .*/messages/publication",
    "cancel": r"POST .*/cancellation",
    "user_task": r"POST .*/user-tasks/\d+/completion",
}


def problem(status, title, detail):
    """A fault that refuses a request in the gateway's words."""
    return answer(status, {"title": title, "status": status, "detail": detail})


class Wire:
    """`harness.engine.Wire` for jobs."""

    def meaning(self, exchange):
        """There is no unlock: a worker ends its lock now, or fails the job without a message."""
        if not (request := _REQUEST.search(exchange.path)):
            return "other"
        body = exchange.request.json or {}
        if (timeout := body.get("changeset", {}).get("timeout")) is not None:
            return "renew" if timeout > 1 else "release"
        if request["verb"] == "failure" and not body.get("errorMessage"):
            return "release"
        return _MEANINGS.get(request["verb"], "other")

    def command(self, exchange):
        """A start by message is a message like any other."""
        return classify(exchange, _COMMANDS)

    def job(self, exchange):
        request = _REQUEST.search(exchange.path)
        return request["job"] if request else None

    def worker(self, fetch):
        return fetch.request.json.get("worker", "")

    def delivered(self, fetch):
        return [str(job["jobKey"]) for job in _activated(fetch)]

    def requested_variables(self, fetch):
        return set(fetch.request.json.get("fetchVariable") or ()) or None

    def sent_variables(self, outcome):
        return set((outcome.request.json or {}).get("variables") or ())

    def answer_at_once(self, fetch):
        fetch.request.json = {**fetch.request.json, "requestTimeout": -1}

    def add_to_jobs(self, fields):
        """A fault that gives the jobs in a reply `fields`, as a later version would."""

        def fault(fetch):
            fetch.reply.json = {"jobs": [job | fields for job in _activated(fetch)]}

        return fault

    def locked(self, exchanges):
        """The jobs whose locks, as these exchanges took and changed them, still run."""
        now, remaining = time.monotonic(), {}
        for exchange in sorted(exchanges, key=lambda exchange: exchange.ended or now):
            meaning = self.meaning(exchange)
            if meaning == "fetch":
                for job in _activated(exchange):
                    remaining[job["jobKey"]] = job["deadline"] / 1000 - time.time()
            elif meaning == "renew" and exchange.status == 204:
                timeout = exchange.request.json["changeset"]["timeout"] / 1000
                remaining[self.job(exchange)] = exchange.started + timeout - now
            elif meaning != "other" and exchange.status == 204:
                remaining[self.job(exchange)] = 0
        return {job for job, seconds in remaining.items() if seconds > 0}


def _activated(fetch):
    return fetch.reply.json["jobs"] if fetch.status == 200 else []
