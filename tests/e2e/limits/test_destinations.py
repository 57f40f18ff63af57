"""A backlog of large events does not end up in the outbox's memory."""

import pytest

from e2e.support.connectors import Service
from e2e.support.outbox import Outbox
from harness.waiting import holds_for
from harness.web import Reply


@pytest.mark.bulky
def test_the_bytes_that_are_on_their_way_to_one_destination(db, lockstep):
    publish = "lockstep.publish('hooks', 'a', n::text, to_jsonb(repeat('x', 2097150)))"
    with Service() as service:
        service.script(Reply(status=204))
        lockstep.configure(
            {"destination hooks": {"type": "http", "url": service.url, "connections": 100}}
        )
        db.execute(f"select {publish} from generate_series(1, 40) as n")

        with service.holding():
            lockstep.start()
            service.wait_for(16)
            assert holds_for(0.5, lambda: len(service.requests) <= 24)

        Outbox(db).wait_for_all(delivered=40)
