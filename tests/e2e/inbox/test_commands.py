"""Commands, by the IETF's Idempotency-Key draft."""

from functools import partial

from e2e.support import inbox as support
from e2e.support.outbox import by_both_routes
from harness.waiting import wait_for_value

handler = partial(support.handler, context="command lockstep.command")


@by_both_routes
def test_a_repeat_gets_the_first_answer_and_another_body_gets_422(app, inbox, lockstep):
    inbox.add_command()
    inbox.add_command(name="other")
    lockstep.start()

    first = inbox.command(b'{"a": 1, "b": [2]}', key="k")
    repeats = [inbox.command(b'{ "b":[2],"a":1 }', key=key) for key in ("k", '"k"')]

    assert (first.status, first.json) == (200, {"attempt": 1})
    assert [(each.status, each.json) for each in repeats] == [(200, first.json)] * 2
    assert inbox.command({"a": 2, "b": [2]}, key="k").status == 422
    assert app.attempts() == 1
    assert inbox.command({"a": 2}, key="k", name="other").json == {"attempt": 2}


def test_a_function_gets_its_arguments_and_its_context(db, inbox, lockstep):
    inbox.add_command(
        handler(
            "return to_jsonb(command) || jsonb_build_object('twice', 2 * p_unit_price);",
            arguments="p_unit_price bigint default 0",
            returns="jsonb",
        ),
        token=f"web:{support.TOKEN}",
        business_id="/order/id",
    )
    lockstep.start()
    request = {"unitPrice": 2**53 + 1, "order": {"id": "a"}}

    assert inbox.command(request, key='"a \\"key\\""').json == {
        "id": db.value("select to_jsonb(id) from lockstep.commands"),
        "name": "submit",
        "caller": "web",
        "idempotency_key": 'a "key"',
        "business_id": "a",
        "request": request,
        "twice": 2**54 + 2,
    }
    assert db.rows("select caller, business_id from lockstep.commands") == [("web", "a")]
    assert inbox.command(b"").json["request"] == {}


def test_a_request_that_is_wrong_runs_nothing(app, inbox, lockstep):
    inbox.add_command(handler("", arguments="p_amount int"))
    lockstep.start()
    good = {"amount": 1}

    for key in (None, "", '""', '"open', "k" * 256):
        assert inbox.command(good, {"Idempotency-Key": key}).status == 400, key
    for body in (b"{", b"[1]", b"1", b"null", b'{"amount": 1} x', b'{"amount": 1, "a": "\xe9"}'):
        assert inbox.command(body).status == 400, body
    for body in (b'{"amount": 1, "a": "\\u0000"}', b'{"amount": 1, "a": "\\ud800"}'):
        assert inbox.command(body).status in (400, 422), body
    for credentials in (None, "Bearer", "Bearer wrong", f"Bearer {support.TOKEN}x", support.TOKEN):
        assert inbox.command(good, {"Authorization": credentials}).status == 401, credentials
    missing = inbox.command({})
    assert (missing.status, "amount" in missing.json["detail"]) == (400, True)
    assert inbox.command({"amount": "much"}).status == 422
    assert inbox.command(good, name="unknown").status == 404

    assert app.attempts() == 0
    accepted = inbox.command(good, key="k" * 255)
    assert (accepted.status, accepted.json) == (200, {})


@by_both_routes
def test_repeats_at_the_same_moment_run_the_function_once(app, gate, inbox, lockstep, other_host):
    inbox.add_command()
    lockstep.start()
    hosts = [inbox, other_host()]

    calls = [host.begin(key="k") for host in hosts * 8]
    gate.wait_for()
    behind = "select count(*) > 0 from pg_stat_activity where %s = any (pg_blocking_pids(pid))"
    wait_for_value(lambda: app.db.value(behind, *gate.waiting()), True)
    gate.open()

    replies = [call.reply() for call in calls]
    assert [(each.status, each.json) for each in replies] == [(200, {"attempt": 1})] * 16
    assert (app.attempts(), inbox.handled()) == (1, ["k"])


def test_keys_belong_to_the_callers_name_and_survive_a_rotation(inbox, lockstep):
    inbox.add_command(token=None, token_file=inbox.secret_file("web:old", "app:mobile"))
    lockstep.start()
    assert inbox.command(key="k", token="old").json == {"attempt": 1}
    assert inbox.command({"other": "body"}, key="k", token="mobile").json == {"attempt": 2}
    assert inbox.command(key="k", token="web:old").status == 401

    inbox.secret_file("web:new", "app:mobile")
    inbox.reload()

    assert inbox.command(key="k", token="old").status == 401
    assert inbox.command(key="k", token="new").json == {"attempt": 1}


def test_a_rejection_rolls_back_and_leaves_the_key_free(app, db, inbox, lockstep):
    body = """
        perform lockstep.start_process('p', 'a');
        return case when status is null then lockstep.complete('{"ok": true}')
            else lockstep.reject(status, 'the "cart" is empty ∅') end;
    """
    inbox.add_command(handler(body, arguments="status int", returns="lockstep.outcome"))
    lockstep.start()

    for status in (400, 402, 404, 409, 422):
        reply = inbox.command({"status": status}, key="k")
        assert (reply.status, reply.json["detail"]) == (status, 'the "cart" is empty ∅')
    for status in (200, 302, 600):
        assert inbox.command({"status": status}, key="k").status in (422, 500)

    assert (app.effects(), db.value("select count(*) from lockstep.outbox_events")) == (0, 0)
    assert inbox.command({"status": None}, key="k").json == {"ok": True}


@by_both_routes
def test_an_error_gives_its_status_and_a_reference_but_not_its_text(app, db, inbox, lockstep):
    body = "if attempt <= times then raise 'card 4111' using errcode = code; end if;"
    inbox.add_command(handler(body, arguments="code text, times int"))
    lockstep.start()
    failure = "select sqlstate, message from lockstep.job_failures where reference::text = %s"

    for code, status in {
        "22012": 422,
        "23505": 422,
        "LS422": 409,
        "LS409": 409,
        "P0001": 500,
    }.items():
        reply = inbox.command({"code": code, "times": 1000}, key="k")

        assert reply.status == status, code
        assert b"card" not in reply.body
        assert db.rows(failure, str(reply.json["reference"])) == [(code, "card 4111")]

    assert app.effects() == 0
    assert inbox.command({"code": "40001", "times": app.attempts() + 2}, key="k").status == 200
    assert app.effects() == 1


def test_a_command_whose_caller_or_executor_is_gone_takes_effect_once(gate, inbox, lockstep):
    inbox.add_command()
    lockstep.start()
    abandoned, orphaned = inbox.begin(key="abandoned"), inbox.begin(key="orphaned")
    gate.wait_for(2)

    abandoned.connection.close()
    lockstep.kill_child("executor")
    gate.open()

    assert orphaned.reply().status in (200, 503)
    for key in ("abandoned", "orphaned"):
        wait_for_value(lambda key=key: inbox.command(key=key).status, 200)
    assert sorted(inbox.handled()) == ["abandoned", "orphaned"]


def test_transitions_carry_the_command_and_its_business_id(db, inbox, lockstep, outbox):
    db.execute(
        "create table orders (id text primary key, status text, version int default 0);"
        "insert into orders values ('7', 'NEW')"
    )
    outbox.define_transitions("orders", {"NEW": ["SUBMITTED"]})
    step = "perform lockstep.transition('orders', '7'::text, 'SUBMITTED');"
    inbox.add_command(handler(step), business_id="/order")
    lockstep.start()

    assert inbox.command({"order": "a"}).status == 200

    command = db.value("select id::text from lockstep.commands")
    audit = db.rows("select business_id, command_id::text from lockstep.transitions")
    assert audit == [("a", command)]


def test_repeats_of_a_slow_command_leave_the_pool_to_others(app, gate, inbox, lockstep):
    inbox.add_command(handler("perform pass_gate();"))
    inbox.add_command("create function quick() returns void language sql as ''", name="quick")
    lockstep.start()
    blocked = (
        "select count(*) from pg_stat_activity where datname = %s and wait_event_type = 'Lock'"
    )

    repeats = [inbox.begin(key="k") for _ in range(16)]
    gate.wait_for()

    assert inbox.command(name="quick").status == 200
    assert app.db.value(blocked, app.db.name) == 1
    gate.open()
    assert [call.reply().status for call in repeats] == [200] * 16


def test_a_function_may_share_its_name_with_one_of_postgresqls(inbox, lockstep):
    inbox.add_command("create function age(years int, out ok bool) language sql as 'select true'")
    lockstep.start()

    assert inbox.command({"years": 1}).json == {"ok": True}


def test_a_token_that_is_commented_out_is_a_mistake_and_not_a_token(inbox, lockstep):
    inbox.add_command(token=None, token_file=inbox.secret_file("web:new", "#web:old"))

    assert "whether that is a comment" in lockstep.ctl("check", "--offline", expect=78).stderr
