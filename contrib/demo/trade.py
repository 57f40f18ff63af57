"""Places the orders, and kills the executor while their processes are under way."""

from demo import PROCESS
from demo.progress import Progress
from demo.shop import Shop, load
from harness.waiting import wait_until

PATIENCE_SECONDS = 300


def fulfil_orders(shop: Shop) -> None:
    print()
    load(shop.database, "orders.sql")
    orders = shop.database.value("select count(*) from shop.orders")
    progress = Progress(orders)

    def has_reached(*, jobs: int = 0, finished: int = 0) -> bool:
        ended = shop.engine.count_finished(PROCESS)
        started = shop.database.value("select count(*) from lockstep.instances")
        committed = shop.database.value("select count(*) from lockstep.processed_jobs")
        progress.show(ended, f"{started} started, {committed} jobs committed")
        return committed >= jobs and ended >= finished

    wait_until(lambda: has_reached(jobs=orders), "the first jobs", PATIENCE_SECONDS)
    _kill_executor(shop, progress)
    wait_until(lambda: has_reached(finished=orders), "the last orders", PATIENCE_SECONDS)


def _kill_executor(shop: Shop, progress: Progress) -> None:
    progress.say(f"$ kill -KILL {shop.lockstep.child('executor')}    # the executor")
    shop.lockstep.kill_child("executor")
    progress.say(f"    lockstepd started another, {shop.lockstep.child('executor')}")
