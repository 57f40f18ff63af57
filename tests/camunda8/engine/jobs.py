"""Jobs and their locks. Nothing checks who holds a job, so late answers are accepted."""

import itertools
import json
import time
from collections import Counter, defaultdict

from camunda8.engine.clock import timestamp
from camunda8.engine.rejections import Rejection, invalid_argument, invalid_state, not_found

DEFAULT_POLL_MS = 10_000
# A completion's variables are written twice, into one batch of at most 4 MB.
MOST_VARIABLE_BYTES = 2 * 1024 * 1024
_NO_RETRIES = {
    "BPMN_ELEMENT": "JOB_NO_RETRIES",
    "EXECUTION_LISTENER": "EXECUTION_LISTENER_NO_RETRIES",
    "TASK_LISTENER": "TASK_LISTENER_NO_RETRIES",
}


class Job:
    def __init__(self, key, node, definition, kind, event, user_task):
        self.key = key
        self.node = node
        self.kind = kind
        self.type = definition.type(node.visible)
        self.tenant = node.instance.definition.tenant
        self.user_task = user_task
        self.lock = None  # An object that stands for the current lock, so old timers do nothing.
        self.failed = False  # Waiting out a backoff, or for an incident to be resolved.
        self.fields = {
            **node.describe(),
            "jobKey": key,
            "type": self.type,
            "kind": kind,
            "listenerEventType": event,
            "customHeaders": {} if kind == "EXECUTION_LISTENER" else node.element.headers,
            "retries": int(definition.retries(node.visible)),
            "worker": "",
        }
        self.history = {
            "creationTime": timestamp(),
            "hasFailedWithRetriesLeft": False,
            **dict.fromkeys(
                ("deadline", "endTime", "errorCode", "errorMessage", "isDenied", "deniedReason")
            ),
        }


class Jobs:
    def __init__(self, cluster):
        self._cluster = cluster
        self._jobs = {}
        self._on_offer = defaultdict(dict)
        self.open_polls = Counter()

    def run(self, node, definition, kind="BPMN_ELEMENT", event="UNSPECIFIED", user_task=None):
        """Creates a job, waits, and returns the request that completed it."""
        job = Job(self._cluster.new_key(), node, definition, kind, event, user_task)
        self._jobs[job.key] = job
        node.on_termination[job.key] = lambda: self._end(job, "CANCELED")
        self._export(job, "CREATED")
        self._offer(job)
        return (yield)

    def activate(self, request, tenants):
        """Never looks at the connection: a poll whose client has gone still takes jobs."""
        job_type, most = request["type"], request["maxJobsToActivate"]
        if not job_type.strip() or most < 1 or request["timeout"] < 1:
            raise invalid_argument("type must be set, timeout and maxJobsToActivate positive")

        def available():
            jobs = (job for job in self._on_offer[job_type].values() if job.tenant in tenants)
            return list(itertools.islice(jobs, most))

        self.open_polls[job_type] += 1
        self._cluster.clock.wait_for(available, request.get("requestTimeout") or DEFAULT_POLL_MS)
        self.open_polls[job_type] -= 1
        return [self._hand_out(job, request) for job in available()]

    def complete(self, key, request):
        job = self._answerable(key)
        if len(json.dumps(request, ensure_ascii=False).encode()) > MOST_VARIABLE_BYTES:
            raise Rejection(500, "INTERNAL", "rejected with code 'EXCEEDED_BATCH_RECORD_SIZE'")
        result = request.get("result") or {}
        if job.kind == "TASK_LISTENER":
            _check_task_listener_completion(job, request.get("variables"), result)
        self._end(
            job, "COMPLETED", isDenied=result.get("denied"), deniedReason=result.get("deniedReason")
        )
        self._cluster.execution.resume(job.node, request)

    def fail(self, key, request):
        job = self._answerable(key)
        retries, message = request.get("retries", 0), request.get("errorMessage", "")
        job.fields["retries"] = retries
        job.node.set_local(request.get("variables", {}))
        self._set_aside(job)
        self._export(job, "FAILED", errorMessage=message, hasFailedWithRetriesLeft=retries > 0)
        if retries <= 0:
            self._raise_incident(job, _NO_RETRIES[job.kind], message or "no retries are left")
        else:
            self._cluster.clock.after(request.get("retryBackOff", 0), lambda: self._offer(job))

    def throw_error(self, key, request):
        job = self._answerable(key)
        code, message = request["errorCode"], request.get("errorMessage")
        if not code.strip():
            raise invalid_argument("errorCode must be set")
        if job.kind != "BPMN_ELEMENT":
            raise invalid_state(f"job {key} is a listener, which cannot throw a BPMN error")
        self._set_aside(job)
        self._export(job, "ERROR_THROWN", errorCode=code, errorMessage=message)
        if not self._cluster.execution.throw(job.node, code, request.get("variables")):
            detail = f"nothing catches the error {code}: {message or ''}"
            self._raise_incident(job, "UNHANDLED_ERROR_EVENT", detail)
        else:
            self._export(job, "ERROR_THROWN")  # The catcher's cancellation is not its last word.

    def update(self, key, changeset):
        retries, timeout = changeset.get("retries"), changeset.get("timeout")
        if retries is None and timeout is None:
            raise invalid_argument("the changeset needs retries or timeout")
        job = self._find(key)
        if retries is not None and retries < 1:
            raise invalid_argument("retries must be positive")
        if timeout is not None:
            if not job.lock:
                raise invalid_state(f"job {key} holds no lock")
            self._lock(job, timeout)
        if retries is not None:
            job.fields["retries"] = retries
            self._export(job, "RETRIES_UPDATED")

    def _find(self, key):
        if key not in self._jobs:
            raise not_found(f"there is no job {key}")
        return self._jobs[key]

    def _answerable(self, key):
        job = self._find(key)
        if job.failed:
            raise invalid_state(f"job {key} has an incident or is waiting out a backoff")
        return job

    def _hand_out(self, job, request):
        del self._on_offer[job.type][job.key]
        self._lock(job, request["timeout"])
        job.fields["worker"] = request.get("worker", "")
        visible, instance = job.node.visible, job.node.instance
        names = request.get("fetchVariable") or visible
        return {
            **job.fields,
            "processDefinitionVersion": instance.definition.version,
            "deadline": int(time.time() * 1000) + request["timeout"],
            "variables": {name: visible[name] for name in names if name in visible},
            "userTask": job.user_task,
            "tags": instance.tags,
        }

    def _lock(self, job, milliseconds):
        lock = job.lock = object()

        def expire():
            if job.lock is lock:
                self._export(job, "TIMED_OUT")
                self._offer(job)

        self._cluster.clock.after(milliseconds, expire)

    def _offer(self, job):
        if job.key in self._jobs:
            job.lock, job.failed = None, False
            self._on_offer[job.type][job.key] = job
            self._cluster.clock.wake_waiters()

    def _set_aside(self, job):
        job.lock, job.failed = None, True
        self._on_offer[job.type].pop(job.key, None)

    def _raise_incident(self, job, error_type, message):
        def retry():
            if job.fields["retries"] <= 0:
                raise invalid_state(f"job {job.key} has no retries; update them first")
            self._offer(job)

        self._cluster.incidents.create(job.node, error_type, message, retry, job.key)

    def _end(self, job, state, **changes):
        self._set_aside(job)
        del self._jobs[job.key], job.node.on_termination[job.key]
        self._export(job, state, endTime=timestamp(), **changes)

    def _export(self, job, state, **changes):
        job.history.update(changes, state=state, lastUpdateTime=timestamp())
        self._cluster.search.export("jobs", job.key, job.fields | job.history)


def _check_task_listener_completion(job, variables, result):
    if variables:
        raise invalid_argument("a task listener's job cannot be completed with variables")
    if result.get("denied"):
        if job.fields["listenerEventType"] == "CREATING":
            raise invalid_argument("the creation of a user task cannot be denied")
        if any(value is not None for value in (result.get("corrections") or {}).values()):
            raise invalid_argument("a denial cannot carry corrections")
