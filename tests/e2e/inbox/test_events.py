"""An event is stored before it is acknowledged, and handled once, in the order of its key."""

import pytest

from e2e.support.inbox import encode, handler
from e2e.support.outbox import by_both_routes, on_both_dialects
from e2e.support.signatures import by_standard_webhooks, new_secret
from harness.models import Receive, UserTask
from harness.waiting import wait_for_value, wait_until


def test_a_handler_gets_its_arguments_and_its_context(db, inbox, lockstep):
    db.execute("create table seen (amount numeric, tags text[], currency text, event jsonb)")
    inbox.add_source(
        handler(
            "insert into seen values (p_total_amount, tags, currency, to_jsonb(event));",
            arguments="p_total_amount numeric, tags text[], currency text default 'EUR'",
        ),
        event_id="X-Delivery",
        event_type="/type",
        business_id="/data/orders/0/a~1b",
        correlation_key="X-Key",
    )
    lockstep.start()
    body = b"""{"totalAmount": 12345678901234567890.12, "tags": ["a", "b"], "type": "paid",
        "data": {"orders": [{"a/b": 9007199254740993}]}}"""

    assert inbox.post(body, {"x-delivery": "e1", "X-KEY": "k"}).json["id"] == "e1"

    names = {
        "event_id": "e1",
        "source": "payments",
        "event_type": "paid",
        "business_id": "9007199254740993",
        "correlation_key": "k",
    }
    assert inbox.wait_for("e1").items() >= names.items()
    ((*arguments, event),) = db.rows("select amount::text, tags, currency, event from seen")
    assert arguments == ["12345678901234567890.12", ["a", "b"], "EUR"]
    assert event.items() >= names.items()
    assert event["body"]["tags"] == ["a", "b"]
    assert event["received_at"]


@by_both_routes
def test_copies_that_arrive_together_at_two_hosts_are_one_event(inbox, lockstep, other_host):
    inbox.add_source()
    lockstep.start()
    hosts = [inbox, other_host()]

    calls = [host.send("POST", "/events/payments", {"id": "e1"}) for host in hosts * 10]

    assert sorted(call.reply().status for call in calls) == [200] * 19 + [202]
    assert inbox.wait_for("e1")["duplicates"] == 19
    assert inbox.post({"id": "e1", "n": 2}).status == 200
    inbox.catch_up()
    assert inbox.handled() == ["e1"]


def test_ids_and_keys_belong_to_their_source(gate, inbox, lockstep):
    inbox.add_source()
    inbox.add_source(name="refunds")
    lockstep.start()
    inbox.store("e1", "a", gated=True)
    gate.wait_for()

    inbox.store("e1", "a", source="refunds")

    inbox.wait_for_all(1, pending=1)


def test_a_slow_event_holds_back_its_own_key_only(gate, inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    inbox.store("a1", "a", gated=True)
    inbox.store("keyless1", gated=True)
    gate.wait_for(2)

    for event, order in (("a2", "a"), ("b1", "b"), ("keyless2", None)):
        inbox.store(event, order)
    inbox.catch_up()

    assert sorted(inbox.handled()) == ["b1", "keyless2"]
    gate.open()
    inbox.wait_for("a2")
    assert [event for event in inbox.handled() if event[0] == "a"] == ["a1", "a2"]


@by_both_routes
def test_two_hosts_keep_the_order_of_each_key(db, inbox, lockstep, other_host):
    inbox.add_source()
    lockstep.start()
    hosts = [inbox, other_host()]

    for n in range(20):
        for key in "abc":
            hosts[n % 2].store(f"{key}{n}", key, n=n)

    inbox.wait_for_all(60)
    effects = db.rows("select business_id, note::int from effects order by business_id, id")
    assert effects == [(key, n) for key in "abc" for n in range(20)]


def test_an_event_that_cannot_be_read_is_kept_dead_and_blocks_nothing(db, inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    bodies = [
        b'{"id": "cut", "order": "a"',
        b'{"id": "trailing", "order": "a"} x',
        b"",
        b'{"order": "a"}',
        b'{"order": "a"}',
        b'{"id": null, "order": "a"}',
        b'{"id": "", "order": "a"}',
        b'{"id": "raw nul", "order": "a", "text": "\0"}',
        b'{"id": "escaped nul", "order": "a", "text": "\\u0000"}',
        b'{"id": "nul in\\u0000the id", "order": "a"}',
        b'{"id": "latin-1", "order": "a", "text": "\xe9"}',
    ]

    for body in bodies:
        reply = inbox.post(body)
        assert (reply.status, reply.json["status"]) == (202, "dead"), body

    inbox.wait_for(inbox.store("good", "a", text="\\u0000 is only spelled out"))
    dead = "select body, detail from lockstep.inbox_events where status = 'dead' order by position"
    assert [body for body, reason in db.rows(dead) if reason] == bodies
    assert inbox.handled() == ["good"]


def test_what_only_the_database_refuses_harms_no_event_that_came_with_it(inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    odd = [
        b'{"id": "half a pair", "order": "a", "text": "\\ud800"}',
        b'{"id": "huge number", "order": "b", "text": 1e999999}',
        encode({"id": "".join(f"{n**3:x}" for n in range(5000)), "order": "c"}),
        encode({"id": "long key", "order": "".join(f"{n**3:x}" for n in range(5000))}),
    ]
    bodies = [body for n, each in enumerate(odd) for body in (each, {"id": f"good{n}"})]

    calls = [inbox.send("POST", "/events/payments", body) for body in bodies]

    assert [call.reply().status for call in calls] == [202] * 8
    inbox.wait_for_all(4, dead=4)


@pytest.mark.private_cluster
def test_nothing_is_acknowledged_while_the_database_is_away(cluster, inbox, lockstep):
    secret = new_secret("standard-webhooks", "current")
    inbox.add_source(auth="standard-webhooks", secret=secret)
    inbox.add_command()
    lockstep.start()
    body = encode({"id": "e1"})

    def post():
        return inbox.post(body, by_standard_webhooks(secret, body)).status

    cluster.stop()
    assert [post(), post(), inbox.command(key="k").status] == [503] * 3
    assert inbox.post(body).status == 401
    cluster.start()

    wait_for_value(post, 202)
    inbox.wait_for("e1")
    wait_for_value(lambda: inbox.command(key="k").status, 200)
    assert inbox.handled() == ["e1", "k"]


def test_the_acknowledgement_waits_for_the_commit(gate, inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    inbox.hold_commits()

    call = inbox.send("POST", "/events/payments", {"id": "e1"})
    gate.wait_for()

    assert inbox.send("GET", "/").reply().status == 404
    assert not call.answered()
    gate.open()
    assert call.reply().status == 202


@on_both_dialects
def test_a_message_source_reaches_an_instance_that_waits_only_later(
    db, deploy, engine, inbox, launch, lockstep, order, outbox, paid, sent
):
    process = deploy(Receive(paid), UserTask("ship"))
    inbox.add_source(None, message=paid, ttl="10m", business_id="/id", correlation_key="/order")
    lockstep.start()

    inbox.wait_for(inbox.store("e1", order, amount=42))
    assert inbox.post({"id": "e1", "order": order}).status == 200
    instance = launch(process)

    outbox.wait_for_all(**{sent: 1})
    wait_until(lambda: engine.user_tasks(instance) == ["ship"], "the message")
    assert engine.variables(instance)["amount"] == 42
    lifetime = "select round(extract(epoch from expires_at - enqueued_at) / 60)"
    assert db.value(f"{lifetime} from lockstep.outbox_events") == 10


def test_a_message_takes_the_business_id_as_its_key_and_is_dead_without(db, inbox, lockstep, paid):
    inbox.add_source(None, message=paid)
    lockstep.start()

    inbox.store("keyed", "a")
    inbox.post({"id": "keyless"})

    assert inbox.wait_for("keyless", "dead")["detail"]
    inbox.wait_for("keyed")
    assert db.rows("select name, key from lockstep.outbox_events") == [(paid, "a")]


def test_events_that_travel_in_convoys_keep_the_order_of_their_keys(db, inbox, lockstep):
    """The third to run in a convoy fails, and the later ones of its key must wait for it."""
    keys, rounds = 40, 0
    db.execute("create sequence in_convoy; create table seen (n serial, key text, round integer)")
    note = """
        if current_setting('statement_timeout') = '500ms' and nextval('in_convoy') >= 3
            and not exists (select from lockstep.failure_records)
        then
            raise 'odd';
        end if;
        insert into seen (key, round) values (event.business_id, p_round);"""
    store = """
        select count(*) from lockstep.inbox_store((
            select jsonb_agg(jsonb_build_object('source', 'payments', 'event_id', k || '-' || r,
                'business_id', k, 'body', encode(jsonb_build_object('round', r)::text::bytea,
                'base64')) order by r)
            from generate_series(1, %s) k, generate_series(%s::integer, %s::integer) r))"""
    inbox.add_source(handler(note, arguments="p_round integer"), concurrency=1)
    lockstep.start()

    def failures_of_backlog():
        nonlocal rounds
        db.execute(store, keys, rounds + 1, rounds + 5)
        rounds += 5
        inbox.wait_for_all(keys * rounds)
        return db.column("select message from lockstep.failure_records")

    assert wait_until(failures_of_backlog, "a convoy") == ["odd"]
    orders = db.column("select array_agg(round order by n) from seen group by key")
    assert orders == [list(range(1, rounds + 1))] * keys
