"""The servers of a run: two Lockstep hosts, PostgreSQL with a standby, Camunda 7 and Kafka."""

import configparser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from demo import FILES

from faults.partners import TOPICS, Partner
from faults.plans import Plan
from harness.camunda7 import Camunda7
from harness.kafka import Kafka, Topic
from harness.lockstep import Lockstep
from harness.models import Process, Task
from harness.postgres import Database, Postgres
from harness.processes import LOOPBACK, free_port
from harness.proxy import Proxy
from harness.relay import Relay
from harness.replicas import Standby

OWNER = "shop"
POOL = 4
RETRIES = 3
LOCK_SECONDS = 2

ENGINE_PROPERTIES = {
    # The leanest level that keeps variables, by which a message's lost reply is settled.
    "camunda.bpm.history-level": "audit",
    "camunda.bpm.job-execution.wait-time-in-millis": 500,
    "camunda.bpm.job-execution.max-wait": 500,
}
ENGINE_CLUSTER = {"synchronous_commit": "off", "full_page_writes": "off", "autovacuum_naptime": 5}
SHOP_CLUSTER = {"synchronous_standby_names": "*", "wal_keep_size": "256MB"}


def _shop_settings() -> dict[str, dict[str, object]]:
    config = configparser.ConfigParser(interpolation=None)
    config.read(FILES / "lockstep.conf")
    return {name: dict(config[name]) for name in config.sections() if name != "lockstep"}


SHOP = _shop_settings()
SECRET = SHOP["source payments"]["secret"]
TOKEN = SHOP["command start-return"]["token"]


def packing_elements(plan: Plan) -> list[str]:
    packs = [f"pack-{number}" for number in range(1, plan.packing_steps + 1)]
    return [*packs[:2], "weigh", *packs[2:4], "label", *packs[4:]]


class Cluster:
    """The shop's PostgreSQL, with a synchronous standby. `relays` follow the primary."""

    def __init__(self, running: ExitStack) -> None:
        self.relays: list[Relay] = []
        self.primary = Postgres().__enter__()
        self.standby: Standby | None = None
        running.callback(self._close)
        self.primary.admin.execute(
            f"create role {OWNER} login; create role lockstep_app; create role lockstep_reader"
        )
        self.owner = self.primary.create_database("shop", OWNER)

    @property
    def shop(self) -> Database:
        return Database(self.primary.port, "shop")

    def replicate(self) -> None:
        self.primary.settings |= SHOP_CLUSTER
        self.primary.restart()
        self.standby = Standby(self.primary).__enter__()

    def fail_over(self) -> None:
        """Commits wait from then on, until a new standby has been made."""
        self.standby.take_over()
        former, self.primary, self.standby = self.primary, self.standby, None
        former.close()
        for relay in self.relays:
            relay.upstream_port = self.primary.port
        self.standby = Standby(self.primary).__enter__()

    def _close(self) -> None:
        for server in filter(None, (self.standby, self.primary)):
            server.kill()
            server.close()


@dataclass(frozen=True)
class Host:
    """A Lockstep, with its own ways to the engine and to the database."""

    lockstep: Lockstep
    proxy: Proxy
    relay: Relay
    inbox: str


@dataclass(frozen=True)
class Stage:
    """Nothing of the `steady` host is killed or reloaded, or a leak would never show."""

    plan: Plan
    cluster: Cluster
    engine: Camunda7
    history: Database
    kafka: Kafka
    topics: dict[str, Topic]
    partner: Partner
    steady: Host
    shaky: Host

    @property
    def hosts(self) -> tuple[Host, Host]:
        return self.steady, self.shaky


def _additions(topics: dict[str, Topic], partner: Partner) -> dict[str, dict[str, object]]:
    quick = {"kafka.reconnect.backoff.max.ms": 500}
    member = quick | {"kafka.session.timeout.ms": 3000, "kafka.heartbeat.interval.ms": 300}
    outside = {"variables": "token", "apply": "warehouse.apply"}
    return {
        "engine": {"poll": "1s", "poll_grace": "2s", "timeout": "3s", "settle": "4s"}
        | {"priority": "no", "connections": 8},
        "jobs": {"lock": f"{LOCK_SECONDS}s", "retries": RETRIES, "backoff": "200ms"},
        "outbox": {"backoff": "100ms"},
        "job pack": {"sql": "warehouse.pack"},
        "job weigh": outside | {"http": f"{partner.origin}/weigh"},
        "job label": outside | {"dispatch": "labels", "timeout": "10m"},
        "destination labels": topics["labels"].as_destination | quick | {"timeout": "3s"},
        "destination topic": topics["announcements"].as_destination | quick | {"timeout": "3s"},
        "destination webhook": {"type": "http", "url": f"{partner.origin}/hook", "timeout": "3s"},
        "source results": topics["results"].as_source | member | {"results": "yes"},
        "source scans": topics["scans"].as_source
        | member
        | {"event_id": "/id", "business_id": "/shelf", "sql": "warehouse.on_scan"},
        "command place-order": {"sql": "warehouse.place_order", "token": TOKEN},
    }


def _add_host(running: ExitStack, prefix: Path, cluster: Cluster, engine: Camunda7) -> Host:
    proxy = running.enter_context(Proxy(engine.url))
    relay = running.enter_context(Relay(cluster.primary.port))
    cluster.relays.append(relay)
    lockstep = running.enter_context(Lockstep(prefix, SHOP))
    running.callback(lockstep.kill)
    inbox = f"{LOOPBACK}:{free_port()}"
    conninfo = replace(cluster.owner, port=relay.port).conninfo
    lockstep.configure(
        {
            "database": {"conninfo": conninfo, "pool": POOL},
            "engine": {"url": proxy.url},
            "inbox": {"listen": inbox},
        }
    )
    return Host(lockstep, proxy, relay, f"http://{inbox}")


@contextmanager
def set_stage(prefix: Path, plan: Plan) -> Iterator[Stage]:
    with ExitStack() as running:
        history = running.enter_context(Postgres(settings=ENGINE_CLUSTER)).create_database("engine")
        engine = Camunda7(history, properties=ENGINE_PROPERTIES)
        kafka = Kafka()
        topics = {name: Topic(kafka.address, name) for name in TOPICS}
        with ThreadPoolExecutor() as starting:
            jvms = [starting.submit(running.enter_context, each) for each in (engine, kafka)]
            partner = running.enter_context(Partner())
            cluster = Cluster(running)
            steady, shaky = (_add_host(running, prefix, cluster, engine) for _ in range(2))
            for host, heartbeat in ((steady, "60s"), (shaky, "2s")):
                host.lockstep.configure(_additions(topics, partner))
                host.lockstep.configure({"lockstep": {"heartbeat_timeout": heartbeat}})
            steady.lockstep.ctl("migrate")
            warehouse = Path(__file__).with_name("warehouse.sql")
            for file in (FILES / "shop.sql", FILES / "returns.sql", warehouse):
                cluster.owner.execute(file.read_text())
            cluster.replicate()
            for jvm in jvms:
                jvm.result()
            list(starting.map(Topic.create, topics.values()))
        for model in FILES.glob("*.bpmn"):
            engine.client.deploy_file(model.name, model.read_bytes())
        steps = [Task(name.partition("-")[0], id=name) for name in packing_elements(plan)]
        engine.client.deploy(Process("packing", steps))
        for host in (steady, shaky):
            host.lockstep.start()
        yield Stage(plan, cluster, engine, history, kafka, topics, partner, steady, shaky)
