"""What a record holds stays out of logs, and text in it stays text."""

from e2e.support.inbox import handler
from e2e.support.planted import CARD, HOSTILE, assert_no_forged_line
from e2e.support.secrecy import assert_never_shown
from harness.broker import Message


def test_a_value_is_never_shown_and_hostile_text_stays_text(
    add_source, dead_letters, events, inbox, lockstep, mailbox, outbox
):
    quoting = handler("raise '%', card;", arguments="card text")
    orders = add_source(mailbox("orders"), quoting, retries=1, dead_letter="dlq")
    lockstep.configure({"lockstep": {"log_level": "debug"}})
    lockstep.start()

    orders.send(
        [Message.of({"id": HOSTILE, "order": HOSTILE, "card": CARD}), Message(CARD.encode())]
    )
    outbox.publish("events", "charged", HOSTILE, {"card": CARD, HOSTILE: HOSTILE})

    assert events.wait_for(1)[0].json == {"card": CARD, HOSTILE: HOSTILE}
    assert all(CARD in letter.json["body"] for letter in dead_letters.wait_for(2))
    assert inbox.event(HOSTILE)["business_id"] == HOSTILE
    assert_never_shown(lockstep, CARD)
    assert_no_forged_line(lockstep.log())
