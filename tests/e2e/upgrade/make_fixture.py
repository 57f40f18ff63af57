"""Leaves work in every state, kills the daemon, and dumps its database."""

import gzip
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from e2e.support.application import Application, function, returning
from e2e.support.databases import copy_template, prepare
from e2e.support.inbox import prefer
from e2e.support.outbox import Outbox
from e2e.support.receiver import Receiver
from e2e.support.traffic import EngineProxy
from e2e.upgrade.scene import DEDUPED, FIXTURES, Scene
from harness import BUILD
from harness.camunda7 import Camunda7, Client
from harness.postgres import Postgres, program
from harness.proxy import Proxy, answer, hold
from harness.waiting import wait_for_value, wait_until

PREFIX = BUILD / "test/install"
UNIQUE = "uniqueword"
HANDLERS = [
    (Path(__file__).parents[1] / "support/inbox.sql").read_text(),
    function("assert to_regclass('public.repaired') is not null;", name="fail_until_repaired"),
    returning("lockstep.defer(interval '1 day')", name="defer_a_day"),
    "create table orders (id text primary key, status text, version bigint default 0)",
    "insert into orders values ('1', 'NEW')",
    """select lockstep.define_transitions('orders', '{"NEW": ["PAID"], "PAID": ["SHIPPED"]}')""",
    "select lockstep.transition('orders', '1', 'PAID')",
    "select lockstep.begin_job('claimed'); select lockstep.finish_job('claimed', '[1]')",
]


def of_type(event_type):
    return lambda exchange: exchange.request.headers["lockstep-event-type"] == event_type


def leave_jobs(scene):
    db, proxy = scene.app.db, scene.app.proxy
    proxy.on_request(proxy.complete, hold, times=None)
    for name in scene.works:
        scene.start_job(name)
    proxy.wait_for(proxy.complete)
    wait_until(scene.works["failed"].failures, "the failure")
    wait_for_value(lambda: db.column("select status from lockstep.deferred_jobs"), ["waiting"] * 3)


def leave_inbox(scene):
    inbox = scene.inbox
    inbox.wait_for(inbox.store("processed", "a"))
    inbox.wait_for(inbox.store("dead", "b", broken=True), "dead")
    inbox.store("behind the dead", "b")
    inbox.wait_for(inbox.store("skipped", "c", broken=True), "dead")
    scene.app.lockstep.ctl("inbox", "skip", "--reason", "a test", "skipped")
    assert inbox.post(b'{"id": "unreadable", "a": "\\u0000"}').json["status"] == "dead"
    assert scene.command().status == 200


def leave_outbox(scene, hooks, outbox):
    name = scene.app.name
    hooks.on_request(of_type("dead"), answer(400), times=None)
    hooks.on_request(of_type("put-off"), answer(500), times=None)
    outbox.wait_for(outbox.publish(**DEDUPED), "delivered")
    outbox.wait_for(outbox.publish("hooks", "dead", "blocked"), "dead")
    outbox.publish("hooks", "behind-the-dead", "blocked")
    outbox.wait_for_attempts(outbox.publish("hooks", "put-off", "a"), 1)
    soon = scene.app.db.value("select now() + interval '10 minutes'")
    outbox.publish("hooks", "scheduled", "b", not_before=soon)
    scene.ids["linked instance"] = outbox.started(scene.review, name("linked"))
    outbox.wait_for(outbox.send_message(scene.paid, name("early"), ttl="1 day"), "waiting")
    outbox.wait_for(outbox.send_message(scene.paid, name("nobody"), ttl="1 second"), "expired")
    findings = "select from lockstep.findings where status = 'open'"
    wait_until(lambda: scene.app.db.rows(findings), "a finding")


def leave_in_flight(scene, hooks, outbox):
    proxy = scene.app.proxy
    hooks.on_request(of_type("in-flight"), hold)
    outbox.publish("hooks", "in-flight", "c")
    wait_until(lambda: hooks.seen(of_type("in-flight")), "the event to leave")
    held = proxy.on_request(proxy.start, hold)
    assert scene.wizard(prefer(0)).status == 202
    wait_until(lambda: held.hits, "the start to leave")


def leave_untouched(scene, outbox):
    name = scene.app.name
    outbox.publish("hooks", "new", "d")
    outbox.start_process(scene.payment, name("early"), {"key": name("early")})
    outbox.cancel_process(scene.review, name("linked"))
    scene.app.db.execute(
        "select lockstep.resolve_job(%s, lockstep.complete())", scene.ids["answered job"]
    )


def dump(db, ids):
    db.execute("create table dumped as select now() as at")
    text = subprocess.check_output([program("pg_dump"), "--no-owner", db.conninfo], text=True)
    for name, value in ids.items():
        text = text.replace(value, f"<{name}>")
    return text.replace(f"lockstep-{socket.gethostname()}", "lockstep-host")


def main():
    with ExitStack() as stack:
        enter = stack.enter_context
        admin = enter(Postgres()).admin
        prepare(admin, PREFIX)
        db = copy_template(admin, "shop")
        for statement in HANDLERS:
            db.execute(statement)
        engine = Client(enter(Camunda7()).url)
        hooks = enter(Proxy(enter(Receiver()).url))
        app = enter(Application(PREFIX, db, engine, enter(EngineProxy(engine)), UNIQUE))
        scene, outbox = Scene(app, UNIQUE, hooks.url), Outbox(db)
        app.lockstep.configure({"reconciler": {"interval": "100ms", "grace": "300ms"}})
        app.lockstep.start()
        leave_inbox(scene)
        leave_outbox(scene, hooks, outbox)
        leave_jobs(scene)
        leave_in_flight(scene, hooks, outbox)
        app.lockstep.kill()
        leave_untouched(scene, outbox)

        version = app.lockstep.ctl("--version").stdout.split()[-1]
        fixture = FIXTURES / f"release-{version}.sql.gz"
        fixture.write_bytes(gzip.compress(dump(db, scene.ids).encode(), mtime=0))
    print(f"Wrote {fixture}")


if __name__ == "__main__":
    main()
