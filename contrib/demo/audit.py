"""Shows from the shop's own tables whether every step took effect once."""

from demo import FILES, PROCESS
from demo.shop import Shop

# Each of these counts what must not exist.
DISCREPANCIES = {
    "orders left unfinished": """
        select count(*) from shop.orders where status not in ('COMPLETED', 'CANCELLED')""",
    "payments that differ from their invoice": """
        select count(*) from shop.payments join shop.invoices using (order_id)
        where amount <> total""",
    "products whose stock does not add up": """
        select count(*) from shop.products p
        where received - in_stock <> (
            select coalesce(sum(quantity), 0) from shop.orders
            where sku = p.sku and status = 'COMPLETED')""",
    "retries spent": "select count(*) from lockstep.job_failures",
}


def audit(shop: Shop) -> bool:
    steps = shop.database.rows((FILES / "audit.sql").read_text())
    print()
    for step, *counts in [("step", "due", "once", "missed", "extra"), *steps]:
        print(f"{step:16}", *(f"{count:>6}" for count in counts))

    wrong = {what: shop.database.value(query) for what, query in DISCREPANCIES.items()}
    wrong["incidents in the engine"] = len(shop.engine.incidents(PROCESS))
    print()
    for what, count in wrong.items():
        print(count, what)

    all_once = all(0 < due == once and not extra for _, due, once, _, extra in steps)
    return all_once and not any(wrong.values())
