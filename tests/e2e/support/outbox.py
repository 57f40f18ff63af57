"""Lockstep's SQL interface, as an application calls it and reads it."""

import contextlib

import psycopg
import pytest
from psycopg.types.json import Jsonb

from harness.waiting import wait_for_value, wait_until

on_both_dialects = pytest.mark.parametrize("dialect", ["camunda7", "camunda8"])
by_both_routes = pytest.mark.parametrize("route", ["direct", "pooled"])


class Functions:
    """`functions.NAME(...)` calls lockstep.NAME. Dicts and lists go as jsonb."""

    def __init__(self, connect):
        self._connect = connect

    def __getattr__(self, name):
        def call(*positional, **named):
            slots = ["%s"] * len(positional) + [f"{each} => %s" for each in named]
            values = [_adapt(value) for value in (*positional, *named.values())]
            with self._connect() as connection:
                query = f"select lockstep.{name}({', '.join(slots)})"
                return connection.execute(query, values, prepare=False).fetchone()[0]

        return call


def _adapt(value):
    return Jsonb(value) if isinstance(value, dict | list) else value


class Transaction(Functions):
    """Commits at the end of `with`, unless that raises or it was ended before."""

    def __init__(self, db):
        self.connection = db.connect()
        self.connection.autocommit = False
        self.commit = self.connection.commit
        self.rollback = self.connection.rollback
        super().__init__(lambda: contextlib.nullcontext(self.connection))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connection.__exit__(*exception)


class Outbox(Functions):
    """Each call is a transaction of its own, as `caller`. The views are read as `db`."""

    def __init__(self, db, caller=None):
        self._db = db
        self._caller = caller or db
        super().__init__(self._caller.connect)

    def transaction(self):
        return Transaction(self._caller)

    def event(self, event):
        return self._db.value(
            "select to_jsonb(e) from lockstep.outbox_events e where id = %s", event
        )

    def status(self, event):
        return self.event(event)["status"]

    def statuses(self):
        """How many events there are of each status."""
        return dict(self._db.rows("select status, count(*) from lockstep.outbox_events group by 1"))

    def wait_for(self, event, status):
        """Return the event's row, once it has the status."""
        try:
            wait_for_value(lambda: self.status(event), status)
        except TimeoutError as error:
            error.add_note(str(self.event(event)))
            raise
        return self.event(event)

    def wait_for_all(self, *, timeout=30, **counts):
        wait_for_value(self.statuses, counts, timeout)

    def wait_for_attempts(self, event, attempts):
        wait_until(lambda: self.event(event)["attempts"] >= attempts, f"{attempts} attempts")

    def started(self, *arguments, **options):
        """Enqueue a start, and return its instance."""
        return self.wait_for(self.start_process(*arguments, **options), "delivered")["instance_id"]


def refused(action, *arguments, **options):
    """The diagnostics of the database error that the action must raise."""
    with pytest.raises(psycopg.Error) as caught:
        action(*arguments, **options)
    return caught.value.diag
