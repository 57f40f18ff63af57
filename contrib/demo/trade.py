"""Runs the orders through the process, and kills the executor while they are under way."""

from concurrent.futures import ThreadPoolExecutor

from demo import PROCESS
from demo.progress import Progress
from demo.shop import Shop
from harness.waiting import wait_until

PATIENCE_SECONDS = 300


def fulfil_orders(shop: Shop) -> None:
    orders = shop.database.column("select id from shop.orders order by id")
    progress = Progress(len(orders))
    print(f"\nStarting {PROCESS} for {len(orders)} orders")
    with ThreadPoolExecutor(1) as starter:
        starting = starter.submit(_start_instances, shop, orders)

        def has_finished(count: int) -> bool:
            if starting.done():
                starting.result()
            finished = shop.engine.count_finished(PROCESS)
            steps = shop.database.value("select count(*) from lockstep.processed_jobs")
            progress.show(finished, f"{steps} jobs committed")
            return finished >= count

        wait_until(lambda: has_finished(len(orders) // 3), "the first orders", PATIENCE_SECONDS)
        _kill_executor(shop, progress)
        wait_until(lambda: has_finished(len(orders)), "the last orders", PATIENCE_SECONDS)


def _start_instances(shop: Shop, orders: list[str]) -> None:
    for order in orders:
        shop.engine.start(PROCESS, {"orderId": order}, business_key=order)


def _kill_executor(shop: Shop, progress: Progress) -> None:
    progress.say(f"$ kill -KILL {shop.lockstep.child('executor')}    # the executor")
    shop.lockstep.kill_child("executor")
    progress.say(f"    lockstepd started another, {shop.lockstep.child('executor')}")
