"""Breaks one order, and shows how Lockstep notices that and explains it."""

from demo import PROCESS
from demo.provider import Provider
from demo.shop import Shop, run_ctl
from harness import BUILD
from harness.waiting import wait_until

ORDER = "order-1001"
PAGE = BUILD / "trace.html"

_MISTAKE = f"""
    alter table shop.shipments add constraint courier_accepts check (order_id <> '{ORDER}')"""


def break_an_order(shop: Shop, provider: Provider) -> bool:
    """Whether the finding and the trace name what was done."""
    lockstep = shop.lockstep
    print(f"\nNow to break one: a new constraint refuses the shipment of {ORDER}.")
    shop.database.execute(_MISTAKE)
    shop.database.execute("select shop.place_order(%s, 'mug', 1)", ORDER)

    def is_stuck() -> bool:
        provider.report_charges(again=True)
        return bool(shop.engine.incidents(PROCESS))

    wait_until(is_stuck, "its incident")
    findings = wait_until(lambda: lockstep.ctl_json("reconcile")["findings"], "its finding")
    print()
    run_ctl(lockstep, "findings")
    print()
    run_ctl(lockstep, "trace", ORDER)
    PAGE.write_text(lockstep.ctl("trace", "--html", ORDER).stdout)
    print(f"\nThe same as a page, from trace --html: {PAGE}")

    found = [(finding["kind"], finding["business_id"]) for finding in findings]
    verdict = lockstep.ctl_json("trace", ORDER)["diagnoses"][-1]
    return found == [("incident", ORDER)] and "courier_accepts" in verdict["why"]
