"""The SQL interface by itself: these tests need no daemon, unless they ask for one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.support.outbox import Outbox
from harness.waiting import wait_for_value


@pytest.fixture
def sql(db):
    return Outbox(db)


@pytest.fixture
def orders(db, sql):
    """A table with a state machine and one new row, order-1."""
    db.execute(
        "create table orders (id text primary key, status text, version int default 0);"
        "insert into orders values ('order-1', 'NEW')"
    )
    sql.define_transitions("orders", {"NEW": ["PAID", "CANCELLED"], "PAID": ["SHIPPED"]})


@pytest.fixture
def contend(db):
    """Starts an action in a thread, and returns its future once it waits for a lock."""
    waiting = (
        "select count(*) from pg_stat_activity where datname = %s and wait_event_type = 'Lock'"
    )

    def contend(action, *arguments, **options):
        future = pool.submit(action, *arguments, **options)
        wait_for_value(lambda: db.value(waiting, db.name), 1)
        return future

    with ThreadPoolExecutor() as pool:
        yield contend
