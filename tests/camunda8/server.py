"""The stand-in's gateway: HTTP in front of the engine, with both directions validated."""

import traceback
from urllib.parse import parse_qsl, urlsplit

from camunda8 import bodies, operations, schemas, version88
from camunda8.engine.cluster import Cluster
from camunda8.engine.rejections import Rejection, Violation, malformed, unsupported
from harness.loopback import LoopbackServer, json_reply
from harness.web import Reply

MOST_REQUEST_BYTES = 4 * 1024 * 1024


class StandIn(LoopbackServer):
    """A cluster of its own, empty, at `url`.

    `violations` collects what must fail a test: requests and replies that break the schemas, and
    uses of anything that is not implemented. Leaving a `with` block asserts that there are none.
    """

    def __init__(self, version="8.9.0", *, cluster_id=None, tenants=(), search_lag=0.05, port=0):
        schemas.export()
        self.violations = []
        self._release = tuple(int(number) for number in version.split(".")[:2])
        self._cluster = Cluster(version, cluster_id, tenants, search_lag)
        super().__init__(port)
        self.url = f"{self.origin}/v2"

    def open_polls(self, job_type):
        """How many activations are waiting, abandoned ones included."""
        return self._cluster.jobs.open_polls[job_type]

    def set_search_lag(self, seconds):
        """Applies to changes on their way too, so a test can hold search back and then let go."""
        self._cluster.search.lag = seconds

    def clean_history(self, instance):
        with self._cluster.clock.lock:
            self._cluster.search.forget(instance)

    def stop(self):
        super().stop()
        with self._cluster.clock.lock:
            self._cluster.clock.stop()

    def __exit__(self, *exception):
        super().__exit__(*exception)
        if self.violations:
            raise AssertionError("\n".join(["the Camunda 8 stand-in saw:", *self.violations]))

    def answer(self, request):
        try:
            return self._answer(request)
        except Rejection as rejection:
            return self._problem(request, rejection)
        except Exception:
            return self._problem(request, Violation(500, "INTERNAL", traceback.format_exc()))

    def _answer(self, request):
        if len(request.body) > MOST_REQUEST_BYTES:
            raise Rejection(413, "Too Large", "the request is larger than 4 MB")
        target = urlsplit(request.target)
        operation, keys = operations.find(request.method, target.path)
        query = {name: _query_value(value) for name, value in parse_qsl(target.query)}
        body = self._checked_body(request, operation, keys, query)

        with self._cluster.clock.lock:
            self._cluster.clock.run_due()
            reply = operation.perform(self._cluster, body, *keys.values(), **query)
            self._cluster.execution.run()

        if reply is None:
            return Reply(status=204)
        if isinstance(reply, bytes):
            return Reply(reply, {"content-type": "text/xml"}, 200)
        self._check_reply(request, f"{operation.name}Response", reply)
        return json_reply(200, reply if self._release >= (8, 9) else version88.reply(reply))

    def _checked_body(self, request, operation, keys, query):
        if self._release < (8, 8) and operation.name != "GetTopology":
            raise unsupported("anything but the topology before 8.8")
        parts = {name: part for name, part in (("path", keys), ("query", query)) if part}
        if request.body:
            parts["body"] = bodies.decode(request.headers.get("Content-Type", ""), request.body)
        if complaint := schemas.complaint(f"{operation.name}Data", parts):
            raise malformed(complaint)
        body = parts.get("body") or {}
        if self._release < (8, 9):
            version88.check_request(operation.name, body)
        return body

    def _problem(self, request, rejection):
        if isinstance(rejection, Violation):
            self._record(request, rejection)
        problem = {
            "type": "about:blank",
            "title": rejection.title,
            "status": rejection.status,
            "detail": str(rejection),
            "instance": urlsplit(request.target).path,
        }
        self._check_reply(request, "ProblemDetail", problem)
        return json_reply(rejection.status, problem, "application/problem+json")

    def _check_reply(self, request, schema, reply):
        if complaint := schemas.complaint(schema, reply):
            self._record(request, complaint)

    def _record(self, request, violation):
        self.violations.append(f"{request.method} {request.target}: {violation}")


def _query_value(text):
    return {"true": True, "false": False}.get(text, text)
