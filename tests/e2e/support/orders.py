"""Orders whose rows and processes belong together."""

from e2e.support.outbox import Outbox

ORDERS = """
    create table orders (id text primary key, status text not null, version int not null default 0);
    select lockstep.define_transitions('orders', '{"NEW": ["PAID", "DONE"], "PAID": ["DONE"]}');

    create function pay(job lockstep.job) returns jsonb language plpgsql as $$
    begin
        perform public.leave_effect(job);
        if to_regclass('public.broken') is not null then
            raise check_violation using message = 'card 4111 was declined';
        end if;
        perform lockstep.transition('public.orders', job.business_id, 'PAID');
        return jsonb_build_object('receipt', nextval('public.attempts'));
    end $$;
"""


class Orders:
    def __init__(self, app):
        self._app = app

    def watch(self, process):
        settings = {"table": "orders", "running": "NEW, PAID", "finished": "DONE"}
        self._app.lockstep.configure({f"process {process}": settings})
        return process

    def add(self, order):
        self._app.db.execute("insert into orders values (%s, 'NEW')", order)

    def place(self, process, order):
        """Returns its instance."""
        self.add(order)
        return Outbox(self._app.db).started(process, order, {"key": order})

    def break_payments(self):
        self._app.db.execute("create table broken ()")

    def mend_payments(self):
        self._app.db.execute("drop table broken")
