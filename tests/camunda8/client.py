"""A test's client for Camunda 8. It uses the public API alone, so it suits a real cluster too."""

import json
from functools import cached_property

from camunda8.wire import Wire
from harness import web
from harness.engine import Incident, Instance, Job
from harness.models import Process
from harness.waiting import wait_for_value

_MARKER = Process("lockstep-search-marker", [])
_PAGE = 1000
_STATES = {"ACTIVE": "active", "COMPLETED": "finished", "TERMINATED": "cancelled"}
_OPEN_JOB = {"$in": ["CREATED", "FAILED", "RETRIES_UPDATED", "TIMED_OUT"]}


class Problem(Exception):
    def __init__(self, request, reply):
        super().__init__(f"{request} gave {reply.status}: {reply.body[:2000]!r}")
        self.status = reply.status
        self.reply = reply


class Client:
    """`harness.engine.Engine` over REST v2; `call` and `search` reach the rest of it.

    Reads first wait out the search's lag, so an empty answer means that there is nothing.
    Search shows neither locks nor past failures: `jobs` and `failures` take those from `proxy`,
    the `harness.proxy.Proxy` that the worker goes through.
    """

    dialect = "camunda8"
    wire = Wire()

    def __init__(self, url, *, proxy=None):
        self.url = url.rstrip("/").removesuffix("/v2") + "/v2"
        self.proxy = proxy

    def call(self, method, path, document=None):
        message = web.Message()
        if document is not None:
            message.json = document
        return self._send(method, path, message)

    def deploy(self, model, tenant=None):
        return self.deploy_file(f"{model.key}.bpmn", model.xml(self.dialect), tenant)

    def deploy_file(self, name, content, tenant=None):
        form = web.multipart("resources", name, content, tenantId=tenant)
        deployments = self._send("POST", "/deployments", form)["deployments"]
        return deployments[0]["processDefinition"]["processDefinitionKey"]

    def start(self, process, variables={}, business_key=None, tenant=None):
        """The business key is a `businessId`, which 8.8 lacks and jobs show only from 8.10."""
        request = _present(
            processDefinitionId=process,
            variables=dict(variables),
            businessId=business_key,
            tenantId=tenant,
        )
        return self.call("POST", "/process-instances", request)["processInstanceKey"]

    def cancel(self, instance):
        self.call("POST", f"/process-instances/{instance}/cancellation")

    def set_variables(self, instance, variables):
        self.call("PUT", f"/element-instances/{instance}/variables", {"variables": dict(variables)})

    def set_retries(self, job, retries):
        """Also resolves the job's incident."""
        self.call("PATCH", f"/jobs/{job}", {"changeset": {"retries": retries}})
        for incident in self.search("incidents", jobKey=job, state="ACTIVE"):
            self.call("POST", f"/incidents/{incident['incidentKey']}/resolution")

    def activate(self, job_type, **options):
        """By default, what is there now, with a lock that outlasts a test."""
        defaults = {"timeout": 600_000, "maxJobsToActivate": 100, "requestTimeout": -1}
        return self.call("POST", "/jobs/activation", {"type": job_type} | defaults | options)[
            "jobs"
        ]

    def publish(self, name, correlation_key, **options):
        message = {"name": name, "correlationKey": correlation_key, **options}
        return self.call("POST", "/messages/publication", message)["messageKey"]

    def finished(self, instance):
        return bool(self.count("process-instances", processInstanceKey=instance, state="COMPLETED"))

    def count_finished(self, process):
        return self.count("process-instances", processDefinitionId=process, state="COMPLETED")

    def instances(self, process):
        return [
            Instance(
                each["processInstanceKey"], each["processDefinitionVersion"], _STATES[each["state"]]
            )
            for each in self.search("process-instances", processDefinitionId=process)
        ]

    def variables(self, instance):
        found = self.search("variables", scopeKey=instance)
        return {variable["name"]: json.loads(variable["value"]) for variable in found}

    def user_tasks(self, instance):
        tasks = self.search("user-tasks", processInstanceKey=instance, state="CREATED")
        return sorted(task["elementId"] for task in tasks)

    def user_task_id(self, instance, element):
        (task,) = self.search(
            "user-tasks", processInstanceKey=instance, elementId=element, state="CREATED"
        )
        return task["userTaskKey"]

    def incidents(self, process):
        return [
            Incident(found.get("jobKey"), found["processInstanceKey"], found["errorMessage"])
            for found in self.search("incidents", processDefinitionId=process, state="ACTIVE")
        ]

    def job_retries(self, job):
        (found,) = self.search("jobs", jobKey=job)
        return found["retries"]

    def jobs(self, job_type):
        found = self.search("jobs", type=job_type, state=_OPEN_JOB)
        locked = self.wire.locked(self._traffic())
        return [
            Job(job["jobKey"], job["processInstanceKey"], job["retries"], job["jobKey"] in locked)
            for job in found
        ]

    def failures(self, job_type):
        keys = {job["jobKey"] for job in self.search("jobs", type=job_type)}
        return [
            exchange.request.json.get("retries", 0)
            for exchange in self._traffic()
            if exchange.status == 204
            and self.wire.meaning(exchange) == "fail"
            and self.wire.job(exchange) in keys
        ]

    def search(self, kind, **filters):
        """Every match of POST /KIND/search."""
        self.settle()
        items, page = [], {"limit": _PAGE}
        while True:
            reply = self._query(kind, filters, page)
            items += reply["items"]
            if len(reply["items"]) < _PAGE:
                return items
            page["after"] = reply["page"]["endCursor"]

    def count(self, kind, **filters):
        """Exact up to 10,000."""
        self.settle()
        return self._count(kind, filters)

    def settle(self):
        """Waits until search shows all that has happened so far.

        Each partition exports in order and new instances go round the partitions, so it is enough
        to start an empty process on each and to see those end.
        """
        markers = [self.start(_MARKER.key) for _ in range(self._marked_partitions)]
        ended = {"processInstanceKey": {"$in": markers}, "state": "COMPLETED"}
        wait_for_value(lambda: self._count("process-instances", ended), len(markers))

    @cached_property
    def _marked_partitions(self):
        self.deploy(_MARKER)
        return self.call("GET", "/topology")["partitionsCount"]

    def _traffic(self):
        assert self.proxy, "set `proxy` to the proxy that the worker goes through"
        return self.proxy.seen()

    def _count(self, kind, filters):
        return self._query(kind, filters, {"limit": 1})["page"]["totalItems"]

    def _query(self, kind, filters, page):
        options = "?truncateValues=false" if kind == "variables" else ""
        return self.call("POST", f"/{kind}/search{options}", {"filter": filters, "page": page})

    def _send(self, method, path, message):
        reply = web.request(method, self.url + path, message.body, message.headers)
        if reply.status >= 300:
            raise Problem(f"{method} {path}", reply)
        return reply.json


def _present(**fields):
    return {name: value for name, value in fields.items() if value is not None}
