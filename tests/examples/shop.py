"""The demo's shop, as the examples find it."""

import os
import uuid
from pathlib import Path

from harness import BUILD, CHECKOUT
from harness.lockstep import Lockstep
from harness.processes import LOOPBACK

PREFIX = Path(os.environ.get("LOCKSTEP_PREFIX", BUILD / "test/install")).resolve()
EXAMPLES = CHECKOUT / "contrib/examples"
ROLE = "shop_app"


def create_shop(postgres):
    shop = postgres.create_database("shop")
    with Lockstep(PREFIX, {"database": {"conninfo": shop.conninfo}}) as lockstep:
        lockstep.ctl("migrate")
    shop.execute((CHECKOUT / "contrib/demo/shop.sql").read_text())
    shop.execute((EXAMPLES / "role.sql").read_text())
    shop.execute("insert into shop.products values ('mug', 7.50, 10, 10)")
    return shop


def jdbc_url(shop):
    return f"jdbc:postgresql://{LOOPBACK}:{shop.port}/{shop.name}?user={ROLE}"


def new_order(shop):
    order = f"order-{uuid.uuid4().hex}"
    shop.execute("insert into shop.orders (id, sku, quantity) values (%s, 'mug', 1)", order)
    return order
