"""The faults. Each part of the stage has a deck of them, which its thread shuffles and plays.

The seed fixes each deck's order and each fault's length. How they fall among the work is up to
the machine.
"""

import random
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from faults.stage import LOCK_SECONDS, OWNER, Cluster, Host, Stage
from harness.lockstep import ROLES
from harness.processes import children_of, frozen, signal_all, wait_until_gone
from harness.proxy import Exchange, answer, anything, delay, drop, repeat
from harness.waiting import holds_for, wait_until

Strike = Callable[[float], None]  # Takes about so many seconds, and undoes itself.

CHILDREN = (*ROLES, "inbox")
FIRST_REST = 0.6  # The first round is hurried, so that a short run meets every fault.


@dataclass
class Deck:
    name: str
    rest: float
    strikes: list[tuple[str, Strike]]
    played: list[tuple[float, str]] = field(default_factory=list)

    @property
    def has_played_all(self) -> bool:
        return len(self.played) >= len(self.strikes)

    def play(self, seed: int, calm: threading.Event, is_due: Callable[[], bool]) -> None:
        chance = random.Random(f"{seed} {self.name}")
        while True:
            for name, strike in chance.sample(self.strikes, len(self.strikes)):
                rest = self.rest if self.has_played_all else FIRST_REST
                calm.wait(rest * chance.uniform(0.5, 1.5))
                while not is_due() and not calm.wait(0.1):
                    pass
                if calm.is_set():
                    return
                began = time.time()
                strike(chance.uniform(0.3, 1.2))
                self.played.append((began, name))


def _freeze(pid: Callable[[], int], seconds: float) -> None:
    with frozen(pid()):
        time.sleep(seconds)


def _freezes(host: Host) -> list[tuple[str, Strike]]:
    lockstep = host.lockstep
    return [
        (f"freeze the {role}", partial(_freeze, partial(lockstep.child, role))) for role in CHILDREN
    ]


def _kills(host: Host) -> list[tuple[str, Strike]]:
    lockstep = host.lockstep

    def kill_child(role: str, _: float) -> None:
        signal_all([lockstep.child(role)], signal.SIGKILL)

    def kill_supervisor(_: float) -> None:
        children = children_of(lockstep.process.pid)
        lockstep.process.kill()
        lockstep.wait()
        wait_until_gone(children)
        lockstep.start(ready=False)

    def kill_host(seconds: float) -> None:
        lockstep.kill()
        time.sleep(seconds)
        lockstep.start(ready=False)

    def freeze_host(seconds: float) -> None:
        _freeze(lambda: lockstep.process.pid, LOCK_SECONDS + seconds)

    return [
        *((f"kill the {role}", partial(kill_child, role)) for role in CHILDREN),
        ("kill the supervisor", kill_supervisor),
        ("kill a host", kill_host),
        ("freeze a host", freeze_host),
        ("reload", lambda _: lockstep.process.send_signal(signal.SIGHUP)),
    ]


def _network(stage: Stage, host: Host) -> list[tuple[str, Strike]]:
    proxy, relay, wire = host.proxy, host.relay, stage.engine.client.wire

    def during(add_rule, matcher, fault, seconds: float) -> None:
        with add_rule(matcher, fault, times=None) as rule:
            time.sleep(seconds)
            holds_for(3, lambda: not rule.hits)  # A fault that hits nothing is none.

    def is_no_start(exchange: Exchange) -> bool:
        """Camunda 7 makes an instance for each copy of a start, whoever copied it."""
        return wire.command(exchange) != "start"

    def outlast_locks(seconds: float) -> None:
        during(proxy.on_request, anything, drop, LOCK_SECONDS + seconds)

    def lose_replies(seconds: float) -> None:
        relay.deaf = True
        time.sleep(seconds / 2)
        relay.cut()
        relay.deaf = False

    def delay_replies(seconds: float) -> None:
        relay.delay = 0.2
        time.sleep(seconds)
        relay.delay = 0

    requests, replies = partial(during, proxy.on_request), partial(during, proxy.on_reply)
    return [
        ("cut the engine off until locks expire", outlast_locks),
        ("lose the engine's replies", partial(replies, anything, drop)),
        ("turn the engine's replies into 502", partial(replies, anything, answer(502, html="Bad"))),
        ("delay requests to the engine", partial(requests, anything, delay(0.5))),
        ("duplicate requests to the engine", partial(requests, is_no_start, repeat)),
        ("cut database connections", lambda _: relay.cut()),
        ("lose the database's replies", lose_replies),
        ("delay the database's replies", delay_replies),
    ]


def _database(cluster: Cluster) -> list[tuple[str, Strike]]:
    def fail_over(seconds: float) -> None:
        cluster.standby.fall_behind()
        time.sleep(0.5 + seconds)
        cluster.fail_over()

    def crash(_: float) -> None:
        cluster.primary.kill()
        cluster.primary.start()
        streams = "select from pg_stat_replication where sync_state = 'sync'"
        wait_until(lambda: cluster.shop.rows(streams), "the standby to return")

    def fill_pool(seconds: float) -> None:
        with closing(cluster.shop.connect()) as connection:
            connection.execute("begin; lock warehouse.steps in share mode")
            time.sleep(seconds)

    def refuse_connections(seconds: float) -> None:
        cluster.shop.execute(f"alter role {OWNER} connection limit 0")
        cluster.shop.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where usename = %s", OWNER
        )
        time.sleep(seconds)
        cluster.shop.execute(f"alter role {OWNER} connection limit -1")

    return [
        ("fail over to the standby", fail_over),
        ("kill PostgreSQL", crash),
        ("freeze PostgreSQL", partial(_freeze, lambda: cluster.primary.pid)),
        ("fill the pool", fill_pool),
        ("end sessions and refuse new ones", refuse_connections),
    ]


def _jvm(stage: Stage, name: str, server, pid: Callable[[], int]) -> list[tuple[str, Strike]]:
    def kill(_: float) -> None:
        server.kill()
        server.start()

    freeze = (f"freeze {name}", partial(_freeze, pid))
    return [*[freeze] * 9, (f"kill {name}", kill)] if stage.plan.kills_jvms else [freeze]


def deal(stage: Stage) -> list[Deck]:
    def mute_partner(seconds: float) -> None:
        stage.partner.mute = True
        time.sleep(seconds)
        stage.partner.mute = False

    engine, kafka = stage.engine, stage.kafka
    return [
        Deck("shaky host", 1.0, _kills(stage.shaky) + _freezes(stage.shaky)),
        Deck("shaky network", 1.0, _network(stage, stage.shaky)),
        Deck("steady host", 5, _freezes(stage.steady)),
        Deck("steady network", 4, _network(stage, stage.steady)),
        Deck("database", 12, _database(stage.cluster)),
        Deck("engine", 20, _jvm(stage, "the engine", engine, lambda: engine.pid)),
        Deck("kafka", 20, _jvm(stage, "Kafka", kafka, lambda: kafka.process.pid)),
        Deck("partner", 6, [("lose a web service's replies", mute_partner)]),
    ]
