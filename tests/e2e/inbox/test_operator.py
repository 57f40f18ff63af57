"""lockstepctl inbox, status, metrics, and what the logs keep to themselves."""

import re

import pytest

from e2e.support.inbox import TOKEN, encode, handler, prefer
from e2e.support.outbox import by_both_routes
from e2e.support.secrecy import assert_never_shown
from e2e.support.signatures import PROOFS, SIGNATURE_HEADER, new_secret
from harness.models import Receive
from harness.waiting import wait_for_value

JAM = ["a1", "a2", "a3"]


@pytest.fixture
def jam(db, inbox, lockstep):
    """A dead event of the key `a`, and the two behind it. A second try would succeed."""
    inbox.add_source()
    inbox.add_source(name="refunds")
    lockstep.start()
    inbox.wait_for(inbox.store("a1", "a", broken=True), "dead")
    inbox.store("a2", "a")
    inbox.store("a3", "a")
    db.execute("create table repaired ()")


def listed(lockstep, *options):
    return {event["event_id"]: event for event in lockstep.ctl_json("inbox", *options)}


def actions(db):
    return db.rows("select action, business_id, reason from lockstep.operator_actions")


def test_the_list_explains_is_filtered_and_needs_no_daemon(inbox, jam, lockstep):
    inbox.wait_for(inbox.store("b1", "b", source="refunds"))
    lockstep.stop()

    events = listed(lockstep)

    assert {name: event["blocks"] for name, event in events.items()} == {"a1": 2, "a2": 0, "a3": 0}
    assert "23514" in events["a1"]["detail"]
    assert "retry" in events["a1"]["why"]
    assert "a1" in events["a2"]["why"]
    assert re.search(r"a1 .*dead ", lockstep.ctl("inbox").stdout)
    assert listed(lockstep, "--all").keys() == {*JAM, "b1"}
    assert listed(lockstep, "--status", "dead").keys() == {"a1"}
    assert listed(lockstep, "--source", "refunds").keys() == {"b1"}
    assert listed(lockstep, "--business-id", "a").keys() == set(JAM)
    assert len(listed(lockstep, "--limit", "2")) == 2


@by_both_routes
def test_a_retry_frees_the_key_in_order_and_is_audited(db, inbox, jam, lockstep):
    lockstep.ctl("inbox", "retry", "a1", "--reason", "it's repaired")

    inbox.wait_for_all(3)
    assert inbox.handled() == JAM
    assert actions(db) == [("inbox retry", "a", "it's repaired")]


def test_a_skip_frees_the_key_only_if_it_is_of_the_dead_event(db, inbox, jam, lockstep):
    lockstep.ctl("inbox", "skip", "a2", "--reason", "obsolete")
    inbox.catch_up()
    assert inbox.handled() == []

    lockstep.ctl("inbox", "skip", "--status", "dead", "--reason", "a test")

    inbox.wait_for("a3")
    assert inbox.handled() == ["a3"]
    assert sorted(actions(db)) == [("inbox skip", "a", "a test"), ("inbox skip", "a", "obsolete")]
    assert inbox.post({"id": "a1", "order": "a"}).status == 200


def test_a_dry_run_a_vague_command_or_a_finished_event_changes_nothing(db, inbox, jam, lockstep):
    inbox.wait_for(inbox.store("b1", "b"))

    for action in ("retry", "skip"):
        assert "a1" in lockstep.ctl("inbox", action, "a1", "--reason", "r", "--dry-run").stdout
        lockstep.ctl("inbox", action, "a1", expect=64)
        lockstep.ctl("inbox", action, "--reason", "r", expect=64)
        lockstep.ctl("inbox", action, "unknown", "--reason", "r", expect=1)
        lockstep.ctl("inbox", action, "b1", "--reason", "r", expect=1)
    inbox.catch_up()

    assert (inbox.event("a1")["status"], inbox.handled(), actions(db)) == ("dead", ["b1"], [])


def test_an_unreadable_event_can_only_be_skipped(inbox, lockstep):
    inbox.add_source()
    lockstep.start()
    inbox.post(b"\xff{")
    assert len(listed(lockstep)) == 1

    lockstep.ctl("inbox", "retry", "--status", "dead", "--reason", "r", expect=1)
    lockstep.ctl("inbox", "skip", "--status", "dead", "--reason", "r")

    assert inbox.statuses() == {"skipped": 1}


def test_status_and_metrics_count_events_requests_and_waiters(
    gate, inbox, lockstep, paid, submission, wizard
):
    inbox.add_source()
    body = submission(Receive(paid))
    lockstep.start()
    for n in range(3):
        inbox.store(f"e{n}", "a", gated=True)
    for _ in range(2):
        inbox.post({"id": "e0"})
    waiter = inbox.begin(body, prefer(120))
    inbox.wait_for_waiters(1)

    wait_for_value(lambda: lockstep.metric("workflow_inbox_pending_total"), 3)
    assert lockstep.metric("workflow_inbox_duplicate_total", source="payments") == 2
    assert lockstep.metric("lockstep_inbox_requests_total", code="202") == 3
    assert lockstep.metric("lockstep_waiters") == 1
    status = lockstep.status()
    assert status["inbox"]["pending"] == 3
    assert status["handlers"].keys() >= {"source payments", "command submit", "command next"}
    checks = lockstep.ctl("check").stdout
    assert ("source payments" in checks, "command submit" in checks) == (True, True)

    gate.open()
    waiter.connection.close()
    wait_for_value(lambda: lockstep.metric("workflow_inbox_pending_total"), 0)
    wait_for_value(lambda: lockstep.metric("lockstep_waiters"), 0)


def test_no_secret_body_or_wait_token_is_ever_shown(inbox, lockstep, paid, submission, wizard):
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    failing = handler("raise '%', card;", arguments="card text")
    secrets = {auth: new_secret(auth, f"hush-{auth}") for auth in PROOFS}
    for auth, secret in secrets.items():
        header = SIGNATURE_HEADER if auth == "hmac" else None
        inbox.add_source(
            failing, name=auth, auth=auth, secret=secret, signature_header=header, retries=1
        )
    inbox.add_command(
        "create function debit(card int) returns void language sql as ''", name="debit"
    )
    card = {"card": "card-4111-1111"}
    lockstep.start()

    proofs = []
    for auth, secret in secrets.items():
        body = encode({"id": auth, **card})
        proofs.append(PROOFS[auth](secret, body))
        assert inbox.post(body, proofs[-1], source=auth).status == 202
        assert inbox.post(body, {"Authorization": "Bearer mistyped"}, source=auth).status == 401
    assert inbox.post(encode(card)[:-1], proofs[-1], source=auth).status == 202
    assert inbox.command(card, name="debit").status == 422
    pending = inbox.command(submission(Receive(paid)) | card, prefer(0))
    assert inbox.follow(pending, prefer(0)).reply().status == 202
    inbox.wait_for_all(dead=len(secrets) + 1)

    sent = [value for proof in proofs for value in proof.values() if len(value) > 20]
    token = pending.headers["location"].removeprefix("/waits/")
    assert_never_shown(lockstep, *secrets.values(), *sent, TOKEN, "mistyped", card["card"], token)
