"""Secrets, a personal value and hostile text, sent along every path at once."""

import base64
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from e2e.support.application import function
from e2e.support.connectors import Service, completed, failed
from e2e.support.inbox import Inbox
from e2e.support.outbox import Outbox, on_both_dialects
from e2e.support.planted import CARD, HOSTILE, assert_no_forged_line
from e2e.support.receiver import Receiver
from e2e.support.secrecy import assert_never_shown
from harness.lockstep import read_proc
from harness.models import Receive, Task
from harness.proxy import Proxy, answer, anything
from harness.waiting import wait_until
from harness.web import Reply

pytestmark = on_both_dialects

SECRET = "hush-hush"
SIGNING_KEY = base64.b64encode(SECRET.encode() * 3).decode()
HANDLERS = Path(__file__).parents[1] / "support/inbox.sql"
QUOTING = function("raise '%', card;", arguments="card text", name="quote")
ECHO = "import sys\nfor job in sys.stdin: print(job.replace('taskId', 'task'), end='', flush=True)"


@pytest.fixture
def service(app):
    with Service() as service:
        yield service


@pytest.fixture
def outbox(app):
    return Outbox(app.db)


@pytest.fixture
def inbox(app):
    app.db.execute(HANDLERS.read_text())
    app.lockstep.configure({"lockstep": {"log_level": "debug"}, "outbox": {"retries": 1}})
    return Inbox(app.lockstep, app.db)


@pytest.fixture
def hooks(lockstep):
    with Receiver() as receiver, Proxy(receiver.url) as hooks:
        secrets = {"token": f"{SECRET}-hooks", "secret": f"whsec_{SIGNING_KEY}"}
        lockstep.configure({"destination hooks": {"type": "http", "url": hooks.url, **secrets}})
        yield hooks


def process_list(lockstep):
    pids = [lockstep.process.pid, *(child["pid"] for child in lockstep.status()["children"])]
    programs = [
        int(each) for pid in pids for each in read_proc(pid, f"task/{pid}/children").split()
    ]
    return "".join(read_proc(pid, "cmdline") for pid in pids + programs)


def test_no_failing_handler_shows_a_secret_or_a_value(app, inbox, lockstep, service):
    def misbehave(job):
        told = f"{CARD} {SECRET}"
        return {
            "failed": failed(job, told),
            "status": Reply(told.encode(), status=500),
            "broken": f'{{"{told}'.encode(),
            "malformed": {"taskId": told, "status": told},
            "applied": completed(job),
        }[job["variables"]["how"]]

    service.script(misbehave)
    lockstep.configure(
        {
            "database": {"conninfo": f"{app.db.conninfo} password={SECRET}-database"},
            "engine": {"user": "lockstep", "password": f"{SECRET}-engine"},
            "destination runtime": {"type": "http", "url": service.url, "token": SECRET},
        }
    )
    inbox.add_source(None, name="results", results="yes", event_id=None, business_id=None)
    usual = {"variables": "card, how", "retries": 1}
    secrets = {"token": f"{SECRET}-service", "secret": f"whsec_{SIGNING_KEY}"}
    called = app.add(
        None, name="http", http=service.url, apply=app.define(QUOTING), **usual | secrets
    )
    program = shlex.join([sys.executable, "-IS", "-c", f"exec({ECHO!r})"])
    run = app.add(None, name="exec", exec=program, env=f"KEY={SECRET}", **usual)
    dispatched = app.add(None, name="dispatch", dispatch="runtime", **usual)
    lockstep.start()

    ways = ["failed", "status", "broken", "malformed", "applied"]
    for how in ways:
        called.start({"card": CARD, "how": how})
    run.start({"card": CARD})
    sent = dispatched.start({"card": CARD, "how": "failed"})
    job = wait_until(
        lambda: [j for j in service.jobs() if j["processInstanceId"] == sent], "the job"
    )[0]
    replies = [inbox.post(body, source="results") for body in ({"status": CARD}, failed(job, CARD))]

    wait_until(lambda: len(called.incidents()) == len(ways), "the incidents")
    incidents = [*called.incidents(), run.wait_for_incident(), dispatched.wait_for_incident()]
    shown = f"{incidents} {replies} {process_list(lockstep)}"
    assert not re.search(f"{SECRET}|{CARD}|{SIGNING_KEY}", shown)
    assert_never_shown(lockstep, SECRET, CARD, SIGNING_KEY)
    assert app.db.value("select count(*) from lockstep.job_failures where message ~ %s", CARD) >= 3


def test_no_refused_event_shows_a_secret_or_a_value(
    deploy, hooks, inbox, lockstep, order, outbox, paid, proxy
):
    quoting = {"type": CARD, "title": CARD, "message": CARD, "detail": f"{CARD} {SECRET}"}
    hooks.on_request(anything, answer(400, quoting), times=None)
    proxy.on_request(proxy.start, answer(400, quoting), times=None)
    inbox.add_source(None, message=paid, dead_letter="hooks")
    process = deploy(Receive(paid))
    lockstep.start()

    outbox.publish("hooks", "charged", "a", {"card": CARD})
    outbox.start_process(process, order, {"card": CARD})
    replies = [inbox.post({"id": "no key", "card": CARD}), inbox.post(CARD.encode())]

    inbox.wait_for_all(dead=2)
    outbox.wait_for_all(dead=4)
    assert CARD not in str(replies)
    assert_never_shown(lockstep, SECRET, CARD, SIGNING_KEY)


def test_hostile_text_stays_text(app, db, deploy, hooks, inbox, lockstep, outbox, paid, service):
    order = f"{app.name('order')}{HOSTILE}"
    service.script(lambda job: completed(job, back=job["variables"]["text"]))
    work = app.add(None, http=service.url, variables="text", apply=app.define(function("")))
    process = deploy(Task(work.type), Receive(paid))
    inbox.add_source(event_type="/type")
    inbox.add_command(business_id="/order")
    lockstep.start()

    instance = outbox.started(process, order, {"key": order, "text": HOSTILE})
    outbox.send_message(paid, order, {"told": HOSTILE})
    outbox.wait_for(outbox.publish("hooks", HOSTILE, order, {HOSTILE: HOSTILE}), "delivered")
    if app.engine.dialect == "camunda7":  # There a process's name is part of a URL.
        outbox.wait_for(outbox.start_process(HOSTILE, f"2{order}"), "dead")
    outbox.wait_for(outbox.publish(HOSTILE, HOSTILE, order), "dead")
    event = inbox.wait_for(inbox.store(HOSTILE, order, type=HOSTILE))
    assert inbox.command({"order": order}, key="'\"; -- %s").status == 200

    variables = work.result(instance)
    assert (variables["back"], variables["told"], event["event_type"]) == (HOSTILE,) * 3
    assert db.column("select business_id from effects") == [order] * 3
    (published,) = hooks.seen()
    assert published.request.json == {HOSTILE: HOSTILE}
    sent = [each.request for each in (published, *app.proxy.seen())] + service.requests
    assert not [request for request in sent if "forged" in request.headers]

    assert all(re.match(r"\d{4}-\S+ level=\w+ ", line) for line in lockstep.log().splitlines())
    for command in (
        ["status"],
        ["jobs"],
        ["outbox", "--all"],
        ["inbox", "--all"],
        ["trace", order],
    ):
        assert_no_forged_line(lockstep.ctl(*command).stdout)
        json.loads(lockstep.ctl("--json", *command).stdout)
    assert "<b>" not in lockstep.ctl("trace", "--html", order).stdout
    assert_no_forged_line(lockstep.log() + lockstep.get("/metrics").body.decode())
