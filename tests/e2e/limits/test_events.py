"""An event beyond a limit is refused or dead, and the events after it go on."""

import pytest

from e2e.support.databases import add_role
from e2e.support.inbox import encode
from e2e.support.outbox import Outbox, on_both_dialects
from e2e.support.receiver import Receiver
from harness.models import UserTask
from harness.waiting import wait_for_value, wait_until
from harness.web import Reply

MIB = 2**20
NESTED = """('{"a":' || repeat('[', %s) || repeat(']', %s) || '}')::jsonb"""


@pytest.fixture
def outbox(app):
    return Outbox(app.db)


@pytest.fixture
def receiver(lockstep):
    with Receiver() as receiver:
        lockstep.configure({"destination hooks": {"type": "http", "url": receiver.url}})
        yield receiver


@on_both_dialects
def test_the_depth_of_an_events_variables(db, deploy, lockstep, order, outbox, receiver):
    process = deploy(UserTask("review"))
    start = f"select lockstep.start_process(%s, %s, {NESTED})"
    lockstep.start()

    too_deep = db.value(start, process, f"deep-{order}", 5000, 5000)
    deep = db.value(start, process, order, 100, 100)
    payload = db.value(f"select lockstep.publish('hooks', 'a', 'a', {NESTED})", 5000, 5000)

    dead = "select detail from lockstep.outbox_events where id = %s and status = 'dead'"
    assert "nested" in wait_until(lambda: db.column(dead, too_deep), "a dead event")[0]
    outbox.wait_for(deep, "delivered")
    wait_until(receiver.events, "the payload")
    assert (receiver.events(), receiver.requests[0].body.count(b"[")) == ([payload], 5000)


def test_a_row_that_an_application_forged_stops_no_other(
    admin, db, lockstep, outbox, receiver, unique
):
    application = add_role(admin, db, unique, member_of="lockstep_app")
    forge = """
        insert into lockstep.outbox_queue
            (id, enqueued_at, due_at, expires_at, target, key, kind, name, payload)
        select gen_random_uuid(), t, '-infinity', t, target, %s, kind, 'a', 'no JSON'
        from (values ('destination:hooks', 'publish'), ('engine:default', 'message'))
            as forged (target, kind), cast(%s as timestamptz) as t
    """
    for time in ("-infinity", "infinity", "4000-01-01 BC"):
        application.execute(forge, time, time)
    lockstep.start()

    honest = outbox.publish("hooks", "a", "honest")

    wait_until(lambda: honest in receiver.events(), "the honest event")
    lockstep.ctl("reconcile")
    assert "22008" not in lockstep.log()


def test_the_length_of_an_id(inbox, lockstep):
    lockstep.start()

    inbox.store("🙂" * 255, "🙂" * 255)
    for length in (256, MIB):
        assert inbox.post({"id": "x" * length}).json["status"] == "dead"
        assert inbox.post({"id": f"e{length}", "order": "x" * length}).json["status"] == "dead"
    assert inbox.command(key="k" * 255).status == 200
    assert [inbox.command(key="k" * length).status for length in (256, 30_000)] == [400, 400]

    inbox.wait_for_all(1, dead=4)


def test_a_body_that_only_postgresql_would_refuse_blocks_nothing(inbox, lockstep):
    strings = [
        rb"\ud800",
        rb"\udc00\ud800",
        rb"\ud800\u0041",
        b"\xed\xa0\x80",
        b"\xc0\xaf",
        b"a\tb",
    ]
    values = [b'"%s"' % each for each in strings] + [b"NaN", b"-Infinity", b"1.", b"1e999999"]
    lockstep.start()

    for n, value in enumerate(values):
        reply = inbox.post(b'{"id": "e%d", "order": "a", "value": %s}' % (n, value))
        assert (reply.status, reply.json["status"]) == (202, "dead"), value

    inbox.wait_for(inbox.store("next", "a", value=["🙂\\ud800\t", -0.5, 1e300, 0, True, None]))


@pytest.mark.bulky
def test_the_largest_body_that_max_body_allows(inbox, lockstep):
    inbox.configure(max_body=16 * MIB)
    lockstep.start()
    text = "x" * (16 * MIB - len(encode({"id": "full", "text": ""})))

    assert inbox.post({"id": "over", "text": text + "x"}).status == 413
    inbox.store("full", text=text)

    inbox.wait_for_all(1)


def test_the_pause_that_a_destination_may_ask_for(db, lockstep, outbox, receiver):
    asked = {"under": 3500, "far": 10**9}
    receiver.answer = lambda request: Reply(b"", {"retry-after": request.body.decode()}, 429)
    for name in asked:
        lockstep.configure({f"destination {name}": {"type": "http", "url": receiver.url}})
        db.execute("select lockstep.publish(%s, 'a', %s, to_jsonb(%s))", name, name, asked[name])

    lockstep.start()

    minutes = """
        select key, ceil(extract(epoch from due_at - now()) / 60) from lockstep.outbox_queue
        where due_at > now() and not sending"""
    wait_for_value(lambda: dict(db.rows(minutes)), {"under": 59, "far": 60})


def test_the_size_of_a_config_file(lockstep):
    settings = lockstep.config.read_text()

    lockstep.config.write_text(settings + "#" * (4 * MIB - len(settings)))
    lockstep.ctl("check", "--offline")

    with lockstep.config.open("a") as file:
        file.truncate(2**36)
    assert "4 MiB" in lockstep.ctl("check", "--offline", expect=78).stderr
    lockstep.config.write_text(settings)
