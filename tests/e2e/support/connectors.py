"""The far side of the connector contract: results, and a service that a test scripts."""

import json
import threading
from contextlib import contextmanager

from harness.loopback import LoopbackServer, json_reply
from harness.processes import free_port
from harness.waiting import wait_until
from harness.web import Reply


def completed(job, **variables):
    return {"taskId": job["taskId"], "status": "COMPLETED", "variables": variables}


def failed(job, message="it did not work", **fields):
    return {"taskId": job["taskId"], "status": "FAILED", "failureMessage": message, **fields}


def bpmn_error(job, code="NO_STOCK", **fields):
    return {"taskId": job["taskId"], "status": "BPMN_ERROR", "errorCode": code, **fields}


def route(connector=None, action=None, version=None):
    """The task headers that choose a [handler]."""
    parts = {"uni.connector": connector, "uni.action": action, "uni.version": version}
    return {name: value for name, value in parts.items() if value is not None}


class Service(LoopbackServer):
    """Keeps each job that is posted to `url`, and completes it unless `script` says otherwise."""

    def __init__(self, tls=None):
        self.requests = []
        self._script = [completed]
        self._lock = threading.Lock()
        self._answering = threading.Event()
        self._answering.set()
        self._tls = tls
        super().__init__(free_port(), tls)
        self.url = f"{self.origin}/jobs"

    def start_again(self):
        super().__init__(self.port, self._tls)

    def script(self, *answers):
        """Use these in turn, and the last for ever.

        An answer is a result, the bytes of one, a Reply, None to hang up, or a function that
        makes one of those from the job.
        """
        self._script = list(answers)

    @contextmanager
    def holding(self):
        """Jobs get their answers only after the `with`."""
        self._answering.clear()
        try:
            yield
        finally:
            self._answering.set()

    def hang(self, _job):
        """An answer that never comes."""
        self.stopping.wait()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            answer = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        self._answering.wait()
        if callable(answer):
            answer = answer(json.loads(request.body))
        if isinstance(answer, bytes):
            answer = Reply(answer)
        if answer is None or isinstance(answer, Reply):
            return answer
        return json_reply(200, answer)

    def jobs(self):
        """Every job so far, repeats included."""
        return [json.loads(request.body) for request in self.requests.copy()]

    def wait_for(self, count=1):
        """Wait until `count` jobs have arrived, and return all there are."""
        wait_until(lambda: len(self.requests) >= count, f"{count} jobs at the service")
        return self.jobs()
