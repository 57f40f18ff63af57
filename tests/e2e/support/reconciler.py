"""The reconciler, as its operator sees it: passes, findings and instances."""

from harness.waiting import wait_for_value, wait_until

ORDERS = """
    create type order_status as enum ('DRAFT', 'RUNNING', 'DONE');
    create table orders (id text primary key, status order_status not null);
    grant select on orders to public
"""
BACKDATE = "update lockstep.outbox_queue set enqueued_at = now() - interval '1 minute'"


class Reconciler:
    def __init__(self, app):
        self._db = app.db
        self._lockstep = app.lockstep
        app.db.execute(ORDERS)
        self.configure(interval="100ms", grace="300ms")

    def configure(self, **settings):
        self._lockstep.configure({"reconciler": settings})

    def watch(self, process, **settings):
        """Compare the process with the table `orders`, and return its id."""
        defaults = {"table": "public.orders", "running": "RUNNING", "finished": "DONE"}
        self._lockstep.configure({f"process {process}": defaults | settings})
        return process

    def set_order(self, order, status):
        self._db.execute(
            "insert into orders values (%s, %s) on conflict (id) do update set status = %s",
            *(order, status, status),
        )

    def submit(self, process, order):
        """Make a running order and start its process in one transaction; return the instance."""
        event = self._db.value(
            "with made as (insert into orders values (%s, 'RUNNING'))"
            " select lockstep.start_process(%s, %s, jsonb_build_object('key', %s::text))",
            *(order, process, order, order),
        )
        linked = "select instance_id from lockstep.instances where event_id = %s"
        return wait_until(lambda: self._db.column(linked, event), "the start")[0]

    def last_pass(self):
        return self._db.value("select to_jsonb(r) from lockstep.reconciliation r")

    def full_pass(self):
        number = self._db.value("select lockstep.request_pass()")
        return self._wait_for_pass(number)

    def outlast_grace(self):
        """Return once whatever is wrong now has had the passes and the time to open."""
        self._wait_for_pass(self.last_pass()["pass"] + 1)
        grace = self._lockstep.sections["reconciler"]["grace"]
        end = self._db.value("select now() + %s::interval", grace)
        later = "select pass from lockstep.reconciliation where started_at > %s"
        (number,) = wait_until(lambda: self._db.column(later, end), "a pass after the grace")
        return self._wait_for_pass(number)

    def _wait_for_pass(self, number):
        wait_until(lambda: self.last_pass()["finished_pass"] >= number, f"pass {number}")
        return self.last_pass()

    def findings(self):
        """(kind, business id, status) of every finding there has been."""
        return self._db.rows("select kind, business_id, status from lockstep.findings order by id")

    def wait_for_only(self, kind, business_id):
        """Wait for the one finding to open, see that it stays the only one, and return it."""
        wait_for_value(self.findings, [(kind, business_id, "open")])
        self._wait_for_pass(self.last_pass()["pass"] + 1)
        assert self.findings() == [(kind, business_id, "open")]
        return self._db.value("select to_jsonb(f) from lockstep.findings f")

    def wait_until_resolved(self, findings=1):
        wait_for_value(lambda: [each[2] for each in self.findings()], ["resolved"] * findings)

    def acknowledge(self):
        """Returns, for each finding, why it was not acknowledged."""
        return self._db.column(
            "select lockstep.finding_repair('ack', f, 'ann', 'refunded') from lockstep.findings f"
        )

    def instance(self, instance):
        (row,) = self._db.rows(
            "select state, incident, waiting from lockstep.instances where instance_id = %s",
            instance,
        )
        return row

    def wait_for_instance(self, instance, state, *, incident=False, waiting=None):
        wait_for_value(lambda: self.instance(instance), (state, incident, waiting))
