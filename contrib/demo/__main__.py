"""Runs a few hundred orders through PostgreSQL, Camunda 7 and Lockstep, kills the executor
midway, and shows that every start, step and payment callback took effect once. Then it breaks one
order, and shows its finding and its trace."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from demo.audit import audit
from demo.background import fork_keeper
from demo.provider import Provider
from demo.shop import Shop, open_shop
from demo.trade import fulfil_orders
from demo.trouble import ORDER, break_an_order
from harness import BUILD, CHECKOUT
from harness.postgres import program

SUCCESS = "Every start, step and callback took effect once."


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("contrib/demo/run", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave it running, with the wizard")
    parser.add_argument("--prefix", type=Path, help="an installed Lockstep; default: build one")
    return parser.parse_args()


def build_lockstep() -> Path:
    subprocess.run([CHECKOUT / "tests/build", "release"], check=True)
    return BUILD / "release/install"


def print_tour(shop: Shop) -> None:
    lockstep = shop.lockstep
    psql = f"{program('psql')} '{shop.database.conninfo}'"
    print(f"""
The shop is still running. The wizard is at

    {shop.wizard_url}/

To look around:

    alias lockstepctl='{lockstep.lockstepctl} -c {lockstep.config}'
    lockstepctl status
    lockstepctl trace order-001
    lockstepctl versions
    lockstepctl outbox --business-id order-001
    lockstepctl inbox --all --business-id order-001
    lockstepctl jobs --business-id order-001
    lockstepctl try price-order '{{"orderId": "order-001"}}'
    {psql} -c 'table shop.products'
    curl http://{lockstep.admin_address}/metrics
    curl {shop.engine.url}/history/process-instance/count
    tail {lockstep.log_file}

To mend {ORDER}:

    {psql} -c 'alter table shop.shipments drop constraint courier_accepts'
    lockstepctl jobs retry --business-id {ORDER} --reason 'the constraint was a mistake'

To stop it and remove its data:

    kill {os.getpid()}""")


def main() -> int:
    options = parse_options()
    prefix = options.prefix.resolve() if options.prefix else build_lockstep()
    detach = fork_keeper() if options.keep else None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))  # Stops the servers.

    with open_shop(prefix) as shop:
        provider = Provider(shop)
        try:
            fulfil_orders(shop, provider)
        except TimeoutError as error:
            print(f"\nGave up: {error}. Lockstep's log ends:\n{shop.lockstep.log()[-2000:]}")
        status = 0 if audit(shop) else 1
        print()
        print("FAILED: see the counts above." if status else SUCCESS)
        if status == 0 and not break_an_order(shop, provider):
            print("FAILED: that is not what was broken, or not all that was found.")
            status = 1
        if detach:
            print_tour(shop)
            detach(status)
            provider.serve_forever()
    return status


sys.exit(main())
