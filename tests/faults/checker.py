"""Holds each promise against the business tables, the engine's history and the callers' records.

Lockstep's own tables are read only for what it must show to a person, and never as proof that
something happened. Each check yields its violations.
"""

from collections import Counter, namedtuple
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from demo import PROCESS

from faults.callers import CARD, Records
from faults.gauges import Gauges, Trend
from faults.stage import POOL, RETRIES, SECRET, TOKEN, Stage, packing_elements
from harness.processes import is_running
from harness.waiting import wait_until

Violations = Iterator[str]
Step = namedtuple("Step", "order element received issued retries leftover transaction done_at")

OTHER_CONNECTIONS = 5  # As docs/tuning.md counts them.
LONGEST_LOG_LINE = 4096

_HEARD = """
    select p.business_key_, a.act_id_, extract(epoch from a.end_time_)::float8
    from act_hi_actinst a join act_hi_procinst p on p.id_ = a.proc_inst_id_
    where a.act_type_ = 'serviceTask' and a.end_time_ is not null"""
_STEPS = """
    select order_id, element, received, issued, retries, leftover, transaction_id::text,
        extract(epoch from done_at)::float8
    from warehouse.steps"""
# An order that is out of stock leaves no reservation, and the return's job only updates.
_SHOP_EFFECTS = """
    select order_id, 'price-order' from shop.invoices
    union all select order_id, 'reserve-stock' from shop.reservations
    union all select order_id, 'reserve-stock' from shop.cancellations
    union all select order_id, 'charge-customer' from shop.payments
    union all select order_id, 'ship-order' from shop.shipments
    union all select order_id, 'cancel-order' from shop.cancellations
    union all select id, 'assess-refund' from shop.returns where refund is not null"""
_STOCK_ASTRAY = """
    select sku from shop.products p where received - in_stock <> (
        select count(*) from shop.reservations r join shop.orders o on o.id = r.order_id
        where o.sku = p.sku)"""


def _each_once(what: str, due: Iterable, found: Iterable) -> Violations:
    expected, counts = set(due), Counter(found)
    for each in sorted(expected | set(counts)):
        if counts[each] != (each in expected):
            yield f"{what} {each}: {counts[each]} times, not {int(each in expected)}"


def _in_order(what: str, arrivals: Iterable[tuple[str, int]]) -> Violations:
    latest: dict[str, int] = {}
    for key, number in arrivals:
        if number < latest.get(key, number):
            yield f"{what} {number} of {key} came after {latest[key]}"
        latest[key] = max(number, latest.get(key, number))


class Checker:
    def __init__(
        self, stage: Stage, records: Records, scans: set[tuple[str, int]], gauges: Gauges
    ) -> None:
        self._stage, self._records, self._scans, self._gauges = stage, records, scans, gauges
        self._shop = stage.cluster.shop
        self.heard = stage.history.rows(_HEARD)
        self._steps = [Step(*row) for row in self._shop.rows(_STEPS)]
        self._effects = Counter([step[:2] for step in self._steps] + self._shop.rows(_SHOP_EFFECTS))
        self._logs = [host.lockstep.log() for host in stage.hosts]
        self._exchanges = [each for host in stage.hosts for each in host.proxy.seen()]

    def promises(self) -> dict[str, Callable[[], Violations]]:
        """In this order: the last one breaks an order."""
        return {
            "Once": self._once,
            "Database first": self._database_first,
            "One job, one transaction": self._own_transaction,
            "Committed means sent": self._committed_means_sent,
            "Acknowledged means stored": self._acknowledged_means_stored,
            "Unknown is a state": self._unknown_is_a_state,
            "Outages cost nothing": self._outages_cost_nothing,
            "Bounded": self._bounded,
            "Private by default": self._private,
            "Nothing is repaired in silence": self._nothing_in_silence,
        }

    def convoy_members(self) -> int:
        """They need a backlog, which a short run may never have."""
        return int(self._shop.value("select count(*) from warehouse.steps where in_convoy"))

    def hazards(self) -> dict[str, int]:
        """What must have happened, or the run shows nothing."""
        wire = self._stage.engine.client.wire
        fetches = (each for each in self._exchanges if wire.meaning(each) == "fetch")
        deliveries = Counter(job for each in fetches for job in wire.delivered(each))
        return {
            "jobs handed out again": deliveries.total() - len(deliveries),
            "replies of the engine lost": sum(
                bool(each.reply) and each.dropped for each in self._exchanges
            ),
            "requests that callers had to repeat": len(self._records.retried),
            "orders rolled back": len(self._records.rolled_back),
            "handlers that failed on purpose": len(self._records.declining),
            "returns taken through the wizard": len(self._records.returned),
        }

    def _once(self) -> Violations:
        for (order, element), times in self._effects.items():
            if times > 1:
                yield f"{element} of {order} was committed {times} times"
        for sku in self._shop.column(_STOCK_ASTRAY):
            yield f"the stock of {sku} does not add up"
        for (name, key), replies in self._records.answers.items():
            if any(
                (each.status, each.json) != (replies[0].status, replies[0].json) for each in replies
            ):
                yield f"{name} {key} got different answers: {[each.body for each in replies]}"

    def _database_first(self) -> Violations:
        steps = {step[:2]: step for step in self._steps}
        for order, element, heard_at in self.heard:
            if not self._effects[order, element]:
                yield f"the engine finished {element} of {order}, and the database has no trace"
            # The engine's times are cut to milliseconds.
            elif (step := steps.get((order, element))) and heard_at < step.done_at - 0.001:
                yield f"the engine finished {element} of {order} before its handler ran"
        for order in self._records.placed:
            chain = [steps.get((order, each)) for each in packing_elements(self._stage.plan)]
            for step, following in pairwise(chain):
                if step and following and step.issued != following.received:
                    yield f"the engine got another outcome than {step.element} of {order} stored"

    def _own_transaction(self) -> Violations:
        for transaction, jobs in Counter(step.transaction for step in self._steps).items():
            if jobs > 1:
                yield f"{jobs} jobs shared the transaction {transaction}"
        for step in self._steps:
            if step.leftover:
                yield f"{step.element} of {step.order} saw the session state of {step.leftover}"
        for session in self._gauges.left_open:
            yield f"a transaction was left open by {session}"

    def _committed_means_sent(self) -> Violations:
        placed, history = self._records.placed, self._stage.history
        yield from _each_once("order", placed, self._shop.column("select id from shop.orders"))
        started = "select business_key_ from act_hi_procinst where proc_def_key_ = %s"
        returns = self._shop.column("select id from shop.returns")
        for process, due in ((PROCESS, placed), ("packing", placed), ("returns", returns)):
            yield from _each_once(f"start of {process} for", due, history.column(started, process))
        caught = """
            select p.business_key_ from act_hi_actinst a
            join act_hi_procinst p on p.id_ = a.proc_inst_id_
            where a.act_id_ = 'paid' and a.end_time_ is not null"""
        receipts = self._shop.column("select order_id from shop.receipts")
        yield from _each_once("payment message of", receipts, history.column(caught))

        records = self._stage.topics["announcements"].received()
        receivers = {
            "webhook": self._stage.partner.announcements,
            "record": [(each.headers["Idempotency-Key"], each.json) for each in records],
        }
        committed = self._shop.rows("select shelf, number, order_id from warehouse.announcements")
        for name, arrivals in receivers.items():
            # As a receiver should, this drops a repeat by its key.
            firsts = [(e["shelf"], e["number"], e["order_id"]) for e in dict(arrivals).values()]
            yield from _each_once(name, committed, firsts)
            yield from _in_order(name, (each[:2] for each in firsts))

    def _acknowledged_means_stored(self) -> Violations:
        receipts = self._shop.column("select order_id from shop.receipts")
        yield from _each_once("payment of", self._records.paid, receipts)
        scans = self._shop.rows("select shelf, number from warehouse.scans order by position")
        yield from _each_once("scan", self._scans, scans)
        yield from _in_order("scan", scans)
        accepted = self._shop.column("select id from shop.returns where accepted_at is not null")
        yield from _each_once("refund of", self._records.returned, accepted)

    def _unknown_is_a_state(self) -> Violations:
        """A lost reply taken for success leaves work undone; for failure, a bad status."""
        finished = {row[:2] for row in self.heard}
        for order, element in self._effects.keys() - finished:
            yield f"{element} of {order} is committed, and the engine never heard"
        running = "select proc_def_key_, business_key_ from act_hi_procinst where end_time_ is null"
        for process, key in self._stage.history.rows(running):
            yield f"{process} of {key} never ended"
        yield from self._shop.column("""
            select format('%s %s of %s is %s: %s', kind, name, key, status, detail)
            from lockstep.outbox_events where status <> 'delivered'
            union all
            select format('%s of %s is said to be %s', element, business_id, engine_answer)
            from lockstep.processed_jobs where engine_answer not in ('accepted', 'gone')""")

    def _outages_cost_nothing(self) -> Violations:
        for step in self._steps:
            declined = step.element == "pack-1" and step.order in self._records.declining
            if step.retries != RETRIES - declined:
                yield f"{step.element} of {step.order} ran with {step.retries} retries left"
        wire = self._stage.engine.client.wire
        failures = (each for each in self._exchanges if wire.meaning(each) == "fail")
        for message in (each.request.json["errorMessage"] for each in failures):
            if not message.startswith("warehouse.pack failed with SQLSTATE P0001"):
                yield f"the engine was told of a failure: {message}"
        for message in self._stage.history.column("select incident_msg_ from act_ru_incident"):
            yield f"incident: {message}"
        yield from self._records.refusals
        yield from self._shop.column("""
            select format('%s of %s spent %s attempts', kind, key, attempts)
            from lockstep.outbox_events where attempts > 0
            union all
            select format('%s spent %s attempts', event_id, attempts)
            from lockstep.inbox_events where attempts > 0""")
        for host in self._stage.hosts:
            yield from host.lockstep.crashes() + host.lockstep.sanitizer_reports()

    def _bounded(self) -> Violations:
        gauges = self._gauges
        peaks = {
            "database connections": (max(gauges.connections), POOL + OTHER_CONNECTIONS),
            "characters in a log line": (
                max(len(line) for log in self._logs for line in log.split("\n")),
                LONGEST_LOG_LINE,
            ),
        }
        for what, (peak, limit) in peaks.items():
            if peak > limit:
                yield f"{peak} {what}, where the limit is {limit}"
        for role, pid in gauges.pids.items():
            memory, files = Trend.of(gauges.megabytes[role]), Trend.of(gauges.descriptors[role])
            if not is_running(pid):
                yield f"the steady host's {role} did not last"
            if memory.late > memory.early + 3:
                yield f"the {role} grew from {memory.early:.1f} to {memory.late:.1f} MB"
            if files.late > files.early + 20:
                yield f"the {role} went from {files.early:g} to {files.late:g} descriptors"

    def _private(self) -> Violations:
        for log in self._logs:
            for line in log.split("\n"):
                if any(each in line for each in (CARD, SECRET, TOKEN)):
                    yield f"logged: {line}"
        wire = self._stage.engine.client.wire
        for each in self._exchanges:
            if wire.command(each) != "start" and any(
                CARD.encode() in message.body for message in (each.request, each.reply) if message
            ):
                yield f"the card's number travelled in {each.method} {each.path}"

    def _nothing_in_silence(self) -> Violations:
        lockstep, shop, order = self._stage.steady.lockstep, self._shop, "order-abandoned"
        shop.execute("select shop.place_order(%s, 'teapot', 1)", order)
        waiting = """
            select e.proc_inst_id_ from act_ru_execution e
            join act_hi_procinst p on p.id_ = e.proc_inst_id_
            where p.business_key_ = %s and e.act_id_ = 'paid'"""
        findings = "select kind, business_id from lockstep.findings where status = 'open'"

        def is_found() -> bool:
            lockstep.ctl("reconcile")
            return ("no_instance", order) in shop.rows(findings)

        try:
            instances = wait_until(lambda: self._stage.history.column(waiting, order), "its charge")
            self._stage.engine.client.cancel(instances[0])
            wait_until(is_found, "the finding about an instance that was cancelled by hand")
        except TimeoutError as error:
            yield str(error)
            return
        raised = shop.rows(findings + " or severity = 'critical'")
        yield from _each_once("finding", [("no_instance", order)], raised)
        if shop.value("select status from shop.orders where id = %s", order) != "IN_FULFILLMENT":
            yield "the abandoned order's row was changed"
        lockstep.ctl("findings", "ack", "--business-id", order, "--reason", "refunded")
        actions = shop.rows("select business_id, reason from lockstep.operator_actions")
        yield from _each_once("operator's action", [(order, "refunded")], actions)
