"""Places the orders, has them paid, and kills the executor while their processes are under way."""

from demo import PROCESS
from demo.progress import Progress
from demo.provider import Provider
from demo.shop import Shop, load, run_ctl
from harness.waiting import wait_for_value, wait_until

PATIENCE_SECONDS = 300


def fulfil_orders(shop: Shop, provider: Provider) -> None:
    print()
    _place_orders(shop, provider)
    orders = shop.database.value("select count(*) from shop.orders")
    progress = Progress(orders)

    def has_reached(*, jobs: int = 0, finished: int = 0) -> bool:
        provider.report_charges()
        ended = shop.engine.count_finished(PROCESS)
        started = shop.database.value("select count(*) from lockstep.instances")
        committed = shop.database.value("select count(*) from lockstep.processed_jobs")
        progress.show(ended, f"{started} started, {committed} jobs committed")
        return committed >= jobs and ended >= finished

    wait_until(lambda: has_reached(jobs=orders), "the first jobs", PATIENCE_SECONDS)
    _kill_executor(shop, progress)
    wait_until(lambda: has_reached(finished=orders), "the last orders", PATIENCE_SECONDS)


def _place_orders(shop: Shop, provider: Provider) -> None:
    """No process gets as far as waiting for its payment until the first callbacks are handled."""
    run_ctl(shop.lockstep, "pause", "charge-customer")
    load(shop.database, "orders.sql")
    early = provider.report_advance_payments()
    print(f"The payment provider called back early for {early} orders")
    wait_for_value(lambda: shop.database.value("select count(*) from shop.receipts"), early)
    run_ctl(shop.lockstep, "resume", "charge-customer")


def _kill_executor(shop: Shop, progress: Progress) -> None:
    progress.say(f"$ kill -KILL {shop.lockstep.child('executor')}    # the executor")
    shop.lockstep.kill_child("executor")
    progress.say(f"    lockstepd started another, {shop.lockstep.child('executor')}")
