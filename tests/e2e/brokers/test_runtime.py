"""The connector runtime of contrib/examples, in peace and with everything being killed."""

import subprocess
import sys

import pytest

from e2e.support.brokers import SHORT_SESSIONS, on_kafka
from e2e.support.connectors import route
from e2e.support.outbox import on_both_dialects
from harness import CHECKOUT
from harness.broker import Message
from harness.models import Parallel, Task, UserTask
from harness.waiting import wait_for_value, wait_until

pytestmark = on_kafka

PROGRAM = CHECKOUT / "contrib/examples/kafka-runtime/runtime.py"
CHARGE = route("payments", "charge")


class Runtime:
    def __init__(self, loop):
        self._command = [
            sys.executable,
            PROGRAM,
            loop.jobs.brokers,
            loop.jobs.name,
            loop.results.name,
        ]
        settings = SHORT_SESSIONS | {"group.id": loop.jobs.name, "reconnect.backoff.max.ms": 200}
        self._command += [
            f"{name.removeprefix('kafka.')}={value}" for name, value in settings.items()
        ]
        self._process = subprocess.Popen(self._command)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def crash(self):
        self.kill()
        self._process = subprocess.Popen(self._command)


@pytest.fixture
def runtime(loop):
    runtime = Runtime(loop)
    yield runtime
    runtime.kill()


def test_the_runtime_gives_each_kind_of_result(db, engine, lockstep, loop, runtime):
    catch = {"DECLINED": [UserTask("call")]}
    work = loop.add(
        model=lambda job: [Task(job, headers=CHARGE, catch=catch)], variables="amount", retries=1
    )
    stray = loop.add(
        name="stray", model=lambda job: [Task(job, headers=route("payments", "other"))]
    )
    loop.jobs.send(Message(body) for body in (None, b"no job", b"[]", b"{}"))
    lockstep.start()

    declined = work.start({"amount": 5000})
    assert work.run({"amount": 20})["receipt"] == db.value("select note from effects")
    wait_for_value(lambda: engine.user_tasks(declined), ["call"])
    broken = work.start({"amount": "a lot"})
    assert work.wait_for_incident().instance == broken
    stray.start()
    stray.wait_for_incident()
    assert stray.failures() == [0]


@on_both_dialects
@pytest.mark.slow
@pytest.mark.private_broker
def test_every_job_ends_once_whatever_is_killed(app, broker, db, engine, lockstep, loop, runtime):
    def crash_broker():
        broker.kill()
        broker.start()

    def crash_host():
        lockstep.kill()
        lockstep.start()

    def three_steps(job):
        task = Task(job, headers=CHARGE)
        return [task, Parallel([[task], [task]])]

    disasters = [
        lambda: lockstep.kill_child("outbox"),
        runtime.crash,
        lambda: lockstep.kill_child("executor"),
        crash_broker,
        lambda: lockstep.kill_child("inbox"),
        lambda: lockstep.kill_child("poller"),
        crash_host,
    ]
    lockstep.configure({"destination jobs": {"timeout": "2s"}})
    work = loop.serve(model=three_steps, variables="amount", lock="3s", timeout="5m", retries=1)

    # Each disaster meets a fresh batch, so that it cannot come after the work is done.
    instances = []
    for disaster in disasters:
        goal = 3 * len(instances) + 1
        instances += [work.start({"amount": 20}) for _ in range(8)]
        wait_until(lambda goal=goal: app.effects() >= goal, "progress", 90)
        instances += [work.start({"amount": 20}) for _ in range(4)]
        disaster()

    work.assert_done_once(3 * len(instances), instances=len(instances), timeout=90)
    receipts = db.column("select note from effects")
    assert len(set(receipts)) == len(receipts)
    assert {engine.variables(each)["receipt"] for each in instances} <= set(receipts)
