"""A unit of the installed package, and the shop that the README sets up with it."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from harness import CHECKOUT
from harness.models import Process, Task
from harness.waiting import wait_for_value, wait_until

PROCESS = "order-fulfillment"

ORDERS = """
    create table orders (id text primary key, status text, total numeric default 1,
                         updates integer default 0);
    create function count_update() returns trigger language plpgsql
    as 'begin new.updates = old.updates + 1; return new; end';
    create trigger counted before update on orders for each row execute function count_update();
"""


def readme_block(language, containing):
    text = (CHECKOUT / "README.md").read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    (block,) = (each for each in blocks if containing in each)
    return block


class Unit:
    def __init__(self, machine, name="lockstep", folder="/etc/lockstep"):
        self._machine = machine
        self.name = name
        self.folder = folder
        self.config = f"{folder}/lockstep.conf"

    def __getitem__(self, name):
        return self._machine.run(f"systemctl show --value -p {name} {self.name}")

    def systemctl(self, verb):
        return self._machine.run(f"systemctl {verb} {self.name}")

    def add_settings(self, text):
        self._machine.write(f"{self.folder}/conf.d/test.conf", text)

    def override(self, text, kind="service"):
        self._machine.write(f"/etc/systemd/system/{self.name}.{kind}.d/test.conf", text)
        self._machine.run("systemctl daemon-reload")

    def status(self):
        return json.loads(self._machine.run(f"lockstepctl -c {self.config} --json status"))

    def children(self):
        listed = self.status()["children"]
        return {child["role"]: child["pid"] for child in listed if child["state"] == "running"}

    def journal(self, *matches):
        lines = self._machine.run(f"journalctl -q -o json -u {self.name} {' '.join(matches)}")
        return [json.loads(line) for line in lines.splitlines()]

    def wait_for_journal(self, *matches):
        return wait_until(lambda: self.journal(*matches), f"{matches} in the journal")[-1]


class Shop:
    def __init__(self, db, engine):
        self.db = db
        self.engine = engine
        self.orders = 0
        db.execute(ORDERS)
        engine.deploy(Process(PROCESS, [Task("validate-order")]))

    def order(self):
        """Insert an order and start its process in one transaction, as the README does."""
        self.orders += 1
        order = str(1000 + self.orders)
        start = readme_block("sql", "start_process").replace("1001", order)
        self.db.execute(f"insert into orders (id) values ('{order}'); {start}")
        return order

    def keep_busy(self):
        """Add an order, unless the engine is far behind."""
        if self.orders - self.engine.count_finished(PROCESS) < 20:
            self.order()

    def assert_all_done_once(self):
        wait_for_value(lambda: self.engine.count_finished(PROCESS), self.orders)
        assert self.db.rows("select distinct status, updates from orders") == [("VALIDATED", 1)]
        assert len(self.engine.instances(PROCESS)) == self.orders
        assert self.engine.failures("validate-order") == []

    def assert_works(self):
        self.order()
        self.assert_all_done_once()


@contextmanager
def all_the_while(action):
    """Repeat an action, up to fifty times a second, for the length of a `with`."""
    over = Event()

    def repeat():
        while not over.is_set():
            action()
            time.sleep(0.02)

    with ThreadPoolExecutor() as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            over.set()
        repeating.result()
