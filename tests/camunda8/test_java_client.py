"""The official Java client works against the stand-in, and its validators pass our models."""

import subprocess
from pathlib import Path

from camunda8.steps import MODELS
from harness import maven
from harness.camunda7 import QUICK_JVM
from harness.models import (
    Call,
    Choice,
    Fork,
    Loop,
    Parallel,
    Process,
    Receive,
    Subprocess,
    Task,
    Timer,
    UserTask,
)

ORDER = Process(
    "order", [Task("reserve", headers={"shelf": "7"}, catch={"NO_STOCK": [UserTask("call")]})]
)
EVERY_CONSTRUCT = Process(
    "everything",
    [
        Task("a", headers={"h": "1"}, each=2, catch={"X": [], None: [UserTask("caught")]}),
        Task("b", listeners={"start": "before", "end": "after"}),
        UserTask("review", listeners={"creating": "created", "completing": "completed"}),
        Parallel([[Task("c")], [Call("order", catch={"X": []})]]),
        Timer(0.5),
        Choice("approved", [Task("d")]),
        Loop("again", [Receive("paid"), Fork([Receive("packed", as_task=True)])]),
        UserTask("wait", on_message={"nudge": [Call("order", bare=True)]}),
        Subprocess([Subprocess([])], catch={"X": []}, handle={None: [Task("e")]}),
    ],
    handle={"Y": []},
    on_message={"remark": []},
    start_message="placed",
    version_tag="2",
    retries=5,
)


def run_java(name, *arguments):
    classpath = maven.build(Path(__file__).parent / "java-client", "camunda8-java-client")
    command = ["java", *QUICK_JVM, "-cp", classpath, f"lockstep.fixture.{name}", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_model_builder_writes_what_a_real_cluster_would_deploy(tmp_path):
    models = [EVERY_CONSTRUCT, Process("empty", []), Process("faulty", [Task("")])]
    for model in models:
        (tmp_path / model.key).write_bytes(model.xml("camunda8"))

    faults = run_java("CheckModels", *tmp_path.iterdir()).splitlines()

    assert {fault.partition(":")[0] for fault in faults} == {"faulty"}, faults


def test_the_official_client_deploys_works_publishes_and_searches(stand_in, client, tmp_path):
    order = tmp_path / "order.bpmn"
    order.write_bytes(ORDER.xml("camunda8"))

    output = run_java("Tour", stand_in.origin, order, MODELS / "payment.bpmn")

    (completed,) = client.search(
        "process-instances", processDefinitionId="order", state="COMPLETED"
    )
    assert dict(line.split("=", 1) for line in output.splitlines()) == {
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
