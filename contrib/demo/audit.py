"""Shows from the engine's history and the shop's own tables whether everything happened once."""

from collections import Counter

from demo import FILES, PROCESS
from demo.shop import Shop

# Each of these counts what must not exist.
DISCREPANCIES = {
    "orders left unfinished": """
        select count(*) from shop.orders where status not in ('COMPLETED', 'CANCELLED')""",
    "payments that differ from their invoice": """
        select count(*) from shop.payments join shop.invoices using (order_id)
        where amount <> total""",
    "receipts that differ from their invoice": """
        select count(*) from shop.receipts join shop.invoices using (order_id)
        where amount <> total""",
    "products whose stock does not add up": """
        select count(*) from shop.products p
        where received - in_stock <> (
            select coalesce(sum(quantity), 0) from shop.orders
            where sku = p.sku and status = 'COMPLETED')""",
    "orders whose version differs from their recorded transitions": """
        select count(*) from shop.orders o
        where version <> (select count(*) from lockstep.transitions where entity_id = o.id)""",
    "retries spent": "select count(*) from lockstep.job_failures",
}

# Each of these must have happened, or the run shows nothing about it.
HAZARDS = {
    "callbacks came twice": "select count(*) from lockstep.inbox_events where duplicates > 0",
    "callbacks came before their process waited for them": """
        select count(*)
        from lockstep.inbox_events e join lockstep.processed_jobs j using (business_id)
        where j.job_type = 'charge-customer' and e.finished_at < j.processed_at""",
}


def _count_starts(shop: Shop) -> tuple[str, int, int, int, int]:
    """A line like those of audit.sql. An instance whose order does not exist is extra."""
    orders = set(shop.database.column("select id from shop.orders"))
    history = shop.engine.call("GET", "/history/process-instance", processDefinitionKey=PROCESS)
    instances = Counter(instance["businessKey"] for instance in history)
    times = [instances[order] for order in orders]
    extra = instances - Counter(orders)
    return "start", len(orders), times.count(1), times.count(0), len(extra)


def audit(shop: Shop) -> bool:
    steps = [_count_starts(shop), *shop.database.rows((FILES / "audit.sql").read_text())]
    print()
    for step, *counts in [("step", "due", "once", "missed", "extra"), *steps]:
        print(f"{step:16}", *(f"{count:>6}" for count in counts))

    wrong = {what: shop.database.value(query) for what, query in DISCREPANCIES.items()}
    wrong["incidents in the engine"] = len(shop.engine.incidents(PROCESS))
    met = {what: shop.database.value(query) for what, query in HAZARDS.items()}
    for findings in (met, wrong):
        print()
        for what, count in findings.items():
            print(count, what)

    all_once = all(0 < due == once and not extra for _, due, once, _, extra in steps)
    return all_once and all(met.values()) and not any(wrong.values())
