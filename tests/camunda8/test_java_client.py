"""The official Java client works against the stand-in."""

import subprocess
from pathlib import Path

from camunda8.steps import MODELS
from harness import maven
from harness.camunda7 import QUICK_JVM
from harness.models import Process, Task, UserTask

ORDER = Process(
    "order", [Task("reserve", headers={"shelf": "7"}, catch={"NO_STOCK": [UserTask("call")]})]
)


def test_the_official_client_deploys_works_publishes_and_searches(stand_in, client, tmp_path):
    order = tmp_path / "order.bpmn"
    order.write_bytes(ORDER.xml("camunda8"))
    classpath = maven.build(Path(__file__).parent / "java-client", "camunda8-java-client")
    command = ["java", *QUICK_JVM, "-cp", classpath, "lockstep.fixture.Tour"]
    command += [stand_in.origin, order, MODELS / "payment.bpmn"]

    tour = subprocess.run(command, capture_output=True, text=True, check=False)

    assert tour.returncode == 0, tour.stderr
    (completed,) = client.search(
        "process-instances", processDefinitionId="order", state="COMPLETED"
    )
    assert dict(line.split("=", 1) for line in tour.stdout.splitlines()) == {
        "version": "8.9.0",
        "deployed": "[order, payment]",
        "instance": completed["processInstanceKey"],
        "fetched": "{orderId=A}",
        "headers": "{shelf=7}",
        "same job after timeout": "true",
        "incident": "JOB_NO_RETRIES broken",
        "retries after resolution": "2",
        "second completion": "404 NOT_FOUND",
        "job": "COMPLETED",
        "total": "12",
        "completed": "COMPLETED",
        "user task": "call",
        "cancelled": "TERMINATED",
        "second publication": "409 ALREADY_EXISTS",
        "paid": "COMPLETED",
    }
