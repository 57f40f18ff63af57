"""The real Camunda 7 engine on loopback, and a small client for it."""

import base64
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import CHECKOUT, maven, web
from harness.engine import Command, Incident, Instance, InstanceState, Job, Meaning, classify
from harness.models import Dialect, Process
from harness.postgres import Database
from harness.processes import LOOPBACK, Managed, free_port, kill_with_children, wait_until_serving
from harness.proxy import Exchange
from harness.waiting import wait_until

SOURCE = CHECKOUT / "tests/fixtures/camunda7"

# Boots fastest and leaves the most processor time to others. A benchmark wants the defaults.
QUICK_JVM = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UseTransparentHugePages",
    "-Xms512m",
    "-Xmx2g",
)

_STATES: Mapping[str, InstanceState] = {"ACTIVE": "active", "COMPLETED": "finished"}


class Camunda7(Managed):
    """The server, with its data in memory or in `database`; `with` runs it.

    `url` is open. `secured_url` is the same engine behind Basic authentication, for the accounts
    made with `client.add_user`. `properties` are Spring Boot's.
    """

    def __init__(
        self,
        database: Database | None = None,
        *,
        properties: Mapping[str, object] = {},
        jvm_options: Sequence[str] = QUICK_JVM,
    ) -> None:
        port, secured_port = free_port(), free_port()
        self.url = f"http://{LOOPBACK}:{port}/engine-rest"
        self.secured_url = f"http://{LOOPBACK}:{secured_port}/engine-rest"
        self.client = Client(self.url)
        self._jvm_options = jvm_options
        self._properties = {"server.port": port, "secured.port": secured_port, **properties}
        if database:
            self._properties |= {
                "spring.datasource.url": (
                    f"jdbc:postgresql://{LOOPBACK}:{database.port}/{database.name}"
                ),
                "spring.datasource.username": database.user,
            }
        self._home = Path(tempfile.mkdtemp(prefix="lockstep-camunda7-"))
        self.log = self._home / "log"
        self._process: subprocess.Popen[bytes] | None = None

    def _set_up(self) -> None:
        self.start()

    @property
    def pid(self) -> int:
        assert self._process, "the engine is not running"
        return self._process.pid

    def start(self) -> None:
        command = ["java", *self._jvm_options, f"-Djava.io.tmpdir={self._home}"]
        command += ["-cp", maven.build(SOURCE), "lockstep.fixture.Engine"]
        command += [f"--{name}={value}" for name, value in self._properties.items()]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        wait_until_serving(self._process, self.client.answers, self.log)

    def kill(self) -> None:
        if self._process:
            kill_with_children(self._process)
            self._process = None

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self._home)


@dataclass(frozen=True)
class Typed:
    """A variable as the REST API spells it, for when the type matters."""

    type: str
    value: object
    info: Mapping[str, object] | None = None


def _encode(value: object) -> dict[str, object]:
    match value:
        case Typed():
            return {"type": value.type, "value": value.value, "valueInfo": value.info}
        case None:
            return {"type": "Null", "value": None}
        case bool():
            return {"type": "Boolean", "value": value}
        case int():
            return {"type": "Integer" if -(2**31) <= value < 2**31 else "Long", "value": value}
        case float():
            return {"type": "Double", "value": value}
        case str():
            return {"type": "String", "value": value}
        case _:
            return {"type": "Json", "value": json.dumps(value)}


def _encode_all(variables: Mapping[str, object]) -> dict[str, object]:
    return {name: _encode(value) for name, value in variables.items()}


def _decode(variable: Typed) -> Any:
    if variable.type == "Json" and isinstance(variable.value, str):
        return json.loads(variable.value)
    return variable.value


class Wire:
    """`harness.engine.Wire` for external tasks."""

    _REQUEST = re.compile(r"/external-task/(?:(?P<job>[^/]+)/)?(?P<verb>\w+)$")
    _MEANINGS: Mapping[str, Meaning] = {
        "fetchAndLock": "fetch",
        "complete": "complete",
        "failure": "fail",
        "bpmnError": "bpmn_error",
        "extendLock": "renew",
        "lock": "renew",
        "unlock": "release",
    }
    _COMMANDS: Mapping[Command, str] = {
        "start": r"POST .*(/process-definition/.*/start|/message)",
        "message": r"POST .*/trigger",
        "cancel": r"DELETE .*/process-instance/.*",
        "user_task": r"POST .*/task/[^/]+/complete",
    }

    def command(self, exchange: Exchange) -> Command | None:
        return classify(exchange, self._COMMANDS)

    def meaning(self, exchange: Exchange) -> Meaning:
        request = self._REQUEST.search(exchange.path)
        return self._MEANINGS.get(request["verb"], "other") if request else "other"

    def job(self, exchange: Exchange) -> str | None:
        request = self._REQUEST.search(exchange.path)
        return request["job"] if request else None

    def worker(self, fetch: Exchange) -> str:
        return str(fetch.request.json["workerId"])

    def delivered(self, fetch: Exchange) -> list[str]:
        if not fetch.reply or fetch.status != 200:
            return []
        return [task["id"] for task in fetch.reply.json]

    def requested_variables(self, fetch: Exchange) -> set[str] | None:
        lists = [topic.get("variables") for topic in fetch.request.json["topics"]]
        return None if None in lists else {name for names in lists for name in names}

    def sent_variables(self, outcome: Exchange) -> set[str]:
        body = outcome.request.json
        return {*(body.get("variables") or ()), *(body.get("localVariables") or ())}

    def answer_at_once(self, fetch: Exchange) -> None:
        fetch.request.json = {**fetch.request.json, "asyncResponseTimeout": None}


class Client:
    """`harness.engine.Engine` over Camunda 7's REST API; `call` reaches the rest of it."""

    dialect: Dialect = "camunda7"
    wire = Wire()

    def __init__(self, url: str) -> None:
        self.url = url

    def call(self, method: str, path: str, document: object = None, **query: object) -> Any:
        message = web.Message()
        if document is not None:
            message.json = document
        return self._send(method, f"{path}?{urlencode(query)}", message).json

    def _send(self, method: str, path: str, message: web.Message) -> web.Reply:
        reply = web.request(method, self.url + path, message.body, message.headers)
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path} gave {reply.status}: {reply.body[:2000]!r}")
        return reply

    def count(self, path: str, **query: object) -> int:
        return int(self.call("GET", f"{path}/count", **query)["count"])

    def answers(self) -> bool:
        try:
            return web.request("GET", f"{self.url}/engine").status == 200
        except ConnectionError:
            return False

    def add_user(self, name: str, password: str) -> None:
        account = {"profile": {"id": name}, "credentials": {"password": password}}
        self.call("POST", "/user/create", account)

    def deploy(self, model: Process, tenant: str | None = None) -> str:
        return self.deploy_file(f"{model.key}.bpmn", model.xml(self.dialect), tenant)

    def deploy_file(self, name: str, content: bytes, tenant: str | None = None) -> str:
        form = web.multipart("model", name, content, **{"tenant-id": tenant})
        deployment = self._send("POST", "/deployment/create", form).json
        return str(next(iter(deployment["deployedProcessDefinitions"])))

    def start(
        self,
        process: str,
        variables: Mapping[str, object] = {},
        business_key: str | None = None,
        tenant: str | None = None,
    ) -> str:
        definition = f"{process}/tenant-id/{tenant}" if tenant else process
        start = {"businessKey": business_key, "variables": _encode_all(variables)}
        return str(self.call("POST", f"/process-definition/key/{definition}/start", start)["id"])

    def cancel(self, instance: str) -> None:
        """Tries again if it conflicts with a worker that renews a lock just then."""

        def cancelled() -> bool:
            try:
                self.call("DELETE", f"/process-instance/{instance}")
            except RuntimeError as error:
                if "OptimisticLockingException" not in str(error):
                    raise
                return False
            return True

        wait_until(cancelled, "a cancellation without a conflict")

    def finished(self, instance: str) -> bool:
        return bool(
            self.call("GET", f"/history/process-instance/{instance}")["state"] == "COMPLETED"
        )

    def count_finished(self, process: str) -> int:
        return self.count(
            "/history/process-instance", processDefinitionKey=process, completed="true"
        )

    def instances(self, process: str) -> list[Instance]:
        return [
            Instance(
                each["id"],
                each["processDefinitionVersion"],
                _STATES.get(each["state"], "cancelled"),
            )
            for each in self.call("GET", "/history/process-instance", processDefinitionKey=process)
        ]

    def typed_variables(self, instance: str) -> dict[str, Typed]:
        found = self.call(
            "GET",
            "/history/variable-instance",
            processInstanceId=instance,
            deserializeValues="false",
        )
        return {variable["name"]: self._typed(variable) for variable in found}

    def _typed(self, variable: Mapping[str, str]) -> Typed:
        if variable["type"] != "Bytes":
            return Typed(variable["type"], variable["value"])
        # A list of variables leaves binary values out.
        path = f"/history/variable-instance/{variable['id']}/data"
        return Typed(
            "Bytes", base64.b64encode(self._send("GET", path, web.Message()).body).decode()
        )

    def variables(self, instance: str) -> dict[str, Any]:
        return {name: _decode(typed) for name, typed in self.typed_variables(instance).items()}

    def set_variables(self, instance: str, variables: Mapping[str, object]) -> None:
        changes = {"modifications": _encode_all(variables)}
        self.call("POST", f"/process-instance/{instance}/variables", changes)

    def user_tasks(self, instance: str) -> list[str]:
        tasks = self.call("GET", "/task", processInstanceId=instance)
        return sorted(task["taskDefinitionKey"] for task in tasks)

    def user_task_id(self, instance: str, element: str) -> str:
        (task,) = self.call("GET", "/task", processInstanceId=instance, taskDefinitionKey=element)
        return str(task["id"])

    def jobs(self, job_type: str) -> list[Job]:
        tasks = self.call("GET", "/external-task", topicName=job_type)
        locked = self.call("GET", "/external-task", topicName=job_type, locked="true")
        locked_ids = {task["id"] for task in locked}
        return [
            Job(task["id"], task["processInstanceId"], task["retries"], task["id"] in locked_ids)
            for task in tasks
        ]

    def incidents(self, process: str) -> list[Incident]:
        found = self.call(
            "GET", "/incident", processDefinitionKeyIn=process, incidentType="failedExternalTask"
        )
        return [self._incident(each) for each in found if each["rootCauseIncidentId"] == each["id"]]

    def _incident(self, incident: Mapping[str, str]) -> Incident:
        job = incident["configuration"]
        details = web.request("GET", f"{self.url}/external-task/{job}/errorDetails").body.decode()
        message = f"{incident['incidentMessage']}\n{details}".strip()
        return Incident(job, incident["processInstanceId"], message)

    def failures(self, job_type: str) -> list[int]:
        # An entry holds the retries from before it, so what a failure left shows in the next one.
        path = "/history/external-task-log"
        if not self.count(path, topicName=job_type, failureLog="true"):
            return []
        log = self.call("GET", path, topicName=job_type, sortBy="timestamp", sortOrder="desc")
        left = {job.id: job.retries for job in self.jobs(job_type)}
        failures: list[int] = []
        for entry in log:
            if entry["failureLog"]:
                failures.insert(0, left.get(entry["externalTaskId"]) or 0)
            left[entry["externalTaskId"]] = entry["retries"]
        return failures

    def set_retries(self, job: str, retries: int) -> None:
        self.call("PUT", f"/external-task/{job}/retries", {"retries": retries})
