"""Camunda 7's forks, imitated by rewriting the real engine's replies as their sources differ."""

from datetime import UTC, datetime

import pytest

from harness.camunda7 import Typed
from harness.proxy import anything, hold, rewrite
from harness.waiting import wait_for_value, wait_until


def test_fluxnova_writes_utc_as_z(app, proxy):
    proxy.on_reply(anything, rewrite(b"+0000", b"Z"), times=None)
    work = app.serve("""
        create function later(due timestamptz, sent jsonb, out next timestamptz, out seen text)
        language sql as $$ select due + interval '1 h', sent #>> '{}' $$
    """)
    moment = Typed("Date", "2024-03-01T00:00:00.005+0000")

    result = work.run({"due": moment, "sent": moment})

    assert b'00.005Z"' in proxy.seen(proxy.delivery)[0].reply.body
    assert datetime.fromisoformat(result["seen"]) == datetime(2024, 3, 1, 0, 0, 0, 5000, UTC)
    assert datetime.fromisoformat(result["next"]) == datetime(2024, 3, 1, 1, 0, 0, 5000, UTC)


def test_fields_that_only_a_fork_has_are_passed_over(app, proxy):
    def add_fields(fetch):
        extra = {"operatonFormRef": None, "fluxnovaFormRef": {"key": "form"}}
        fetch.reply.json = [task | extra for task in fetch.reply.json]

    proxy.on_reply(proxy.delivery, add_fields)

    assert app.serve().run() == {"attempt": 1}


@pytest.mark.parametrize("quote", [b"", b'\\"'], ids=["bare", "double quotes"])
def test_operaton_quotes_a_rival_worker_differently(app, engine, proxy, quote):
    requoted = proxy.on_reply(lambda each: each.status == 400, rewrite(b"'", quote), times=None)
    work = app.serve(lock="10m")
    with proxy.on_request(proxy.complete, hold):
        work.start()
        job = proxy.wire.job(proxy.wait_for(proxy.complete)[0])
        app.lockstep.ctl("pause")
        wait_until(lambda: not proxy.open_fetches(), "fetching to pause")
        engine.call("POST", f"/external-task/{job}/unlock")
        engine.call(
            "POST", f"/external-task/{job}/lock", {"workerId": "rival", "lockDuration": 10**6}
        )

    wait_for_value(lambda: work.status()["held"], 0)
    assert requoted.hits
    assert proxy.seen(proxy.fail) == []
    engine.call("POST", f"/external-task/{job}/unlock")
    app.lockstep.ctl("resume")

    work.assert_done_once(1)
