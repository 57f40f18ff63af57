"""How many signed events a second are acknowledged, and whether just those were stored."""

import json
import subprocess
from dataclasses import dataclass

from bench import programs
from bench.inbox.server import SIGNING_KEY, Inbox
from bench.work import Effects, MismatchError, check_effects
from harness.postgres import Database

_STORED = """
    select count(*), coalesce(sum(substr(business_id, 7)::bigint), 0)
    from lockstep.inbox_events where status <> 'dead'"""
_HANDLED = f"{_STORED} and status <> 'pending'"


@dataclass(frozen=True)
class Load:
    acknowledged: int
    order_sum: int
    seconds: float


def send(inbox: Inbox, connections: int, seconds: float) -> Load:
    """Raises at any answer but 202."""
    sender = programs.build("event-sender", "inbox")
    arguments = map(str, [inbox.port, connections, round(seconds * 1000), SIGNING_KEY])
    return Load(**json.loads(subprocess.check_output([sender, *arguments])))


def check_stored(database: Database, load: Load) -> None:
    """Once lockstepd has stopped. Events that were still pending then have had no effect."""
    stored, handled = (Effects.read(database, query) for query in (_STORED, _HANDLED))
    if stored != Effects(load.acknowledged, load.order_sum):
        raise MismatchError(f"the sender saw {load}, but the inbox shows {stored}")
    check_effects(database, handled)
