"""The commands of lockstepctl that need no daemon, each to its exit. Repairs are dry runs.

Those that ask an engine get the Camunda 8 stand-in, with one instance that has an incident.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.wide.scenes import Input, Scene, seconds
from bench.work import JOB_TYPE
from camunda8 import Client, StandIn
from harness.lockstep import Lockstep
from harness.models import Process, Task
from harness.postgres import Database

TROUBLES = Path(__file__).with_name("troubles.sql")
CONFIGURED = (Scene.TYPES,)
LOOKED_UP = (Scene.ROWS, Scene.HOT)
STORED = (Scene.BYTES, *LOOKED_UP)

# Each row's command, and the scenes that bear on it.
COMMANDS = {
    "check": ("check", (Scene.TYPES, Scene.ROWS)),
    "config": ("config", CONFIGURED),
    "migrate": ("migrate", (Scene.ROWS,)),
    "deploy": ("deploy {model}", CONFIGURED),
    "try": (f'try {JOB_TYPE} {{{{"orderId":"order-1"}}}}', (Scene.TYPES, Scene.ROWS)),
    "adopt": ("adopt --dry-run --variable businessId bench", LOOKED_UP),
    "versions": ("versions", CONFIGURED),
    "trace": ("trace {key}", (Scene.TYPES, *STORED)),
    "jobs": ("jobs", STORED),
    "jobs-of-id": ("jobs --business-id {key}", LOOKED_UP),
    "jobs-failed": ("jobs --failed", LOOKED_UP),
    "jobs-retry": (f"jobs retry --dry-run --type {JOB_TYPE}", (Scene.TYPES, Scene.ROWS)),
    "jobs-rerun": ("jobs rerun --dry-run --business-id {key}", STORED),
    "jobs-amend": ('jobs amend --dry-run trouble {{"total":1}}', STORED),
    "outbox": ("outbox", STORED),
    "outbox-all": ("outbox --all", LOOKED_UP),
    "outbox-retry": ("outbox retry --dry-run --status dead", STORED),
    "outbox-skip": ("outbox skip --dry-run {event}", STORED),
    "inbox": ("inbox", STORED),
    "inbox-of-id": ("inbox --business-id {key}", LOOKED_UP),
    "inbox-retry": ("inbox retry --dry-run --status dead", STORED),
    "inbox-skip": ("inbox skip --dry-run trouble", STORED),
    "findings": ("findings", LOOKED_UP),
    "findings-ack": ("findings ack --dry-run --business-id {key}", LOOKED_UP),
    "erase": ("erase --dry-run {key}", STORED),
}
SCENES = {f"ctl-{name}": scenes for name, (_, scenes) in COMMANDS.items()}


@contextmanager
def _troubles(database: Database, **values: str) -> Iterator[None]:
    with database.connect() as connection:
        for statement in TROUBLES.read_text().split(";\n\n"):
            connection.execute(statement, values)
    yield
    database.execute("""
        truncate lockstep.outbox_queue, lockstep.inbox_queue;
        delete from lockstep.job_records where job_id = 'trouble';
        delete from lockstep.failure_records where job_id = 'trouble';
        delete from lockstep.inbox_records where source = 'bench' and event_id = 'trouble';
        delete from lockstep.finding_records where rule = 'trouble' and resolved_at is null""")


def _cause_incident(engine: Client, model: Process, key: str) -> None:
    engine.deploy(model)
    engine.start(model.key, {"businessId": key})
    (job,) = engine.activate(JOB_TYPE)
    engine.call("POST", f"/jobs/{job['jobKey']}/failure", {"retries": 0})
    engine.settle()


def measure(given: Input, database: Database, prefix: Path) -> dict[str, float]:
    key, event = given.key(), str(uuid.uuid4())
    model = Process("bench", [Task(name) for name in given.types])
    with (
        StandIn(search_lag=0) as engine,
        Lockstep(prefix, given.sections(database, "camunda8", engine.url)) as lockstep,
        _troubles(database, key=key, event=event, variables=given.variables()),
    ):
        _cause_incident(Client(engine.url), model, key)
        file = lockstep.home / "bench.bpmn"
        file.write_bytes(model.xml("camunda8"))

        def milliseconds(command: str) -> float:
            words = command.format(key=key, event=event, model=file).split()
            status = 1 if words[0] == "erase" else 0  # It must keep what is unfinished.
            return given.repeat(lambda: seconds(lambda: lockstep.ctl(*words, expect=status)))

        return {
            f"ctl-{name}": milliseconds(command)
            for name, (command, scenes) in COMMANDS.items()
            if given.scene in (Scene.SMALL, *scenes)
        }
