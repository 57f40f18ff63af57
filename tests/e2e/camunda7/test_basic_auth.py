"""Camunda 7 behind Basic authentication, which locks an account after wrong passwords."""

import pytest

from e2e.support.traffic import EngineProxy
from harness.waiting import holds_for, wait_for_value

PASSWORD = "s3cr#t; pässword"


@pytest.fixture
def proxy(engine, servers):
    with EngineProxy(engine, servers["camunda7_secured"]) as proxy:
        yield proxy


@pytest.fixture(autouse=True)
def account(engine, lockstep, unique):
    engine.add_user(unique, PASSWORD)
    lockstep.configure({"engine": {"auth": "basic", "user": unique}})


def test_the_password_is_sent_and_never_shown(app, lockstep):
    lockstep.configure({"engine": {"password": PASSWORD}, "lockstep": {"log_level": "debug"}})

    app.serve().run()

    shown = [lockstep.ctl(command).stdout for command in ("check", "config", "status")]
    assert not any("s3cr" in text for text in [*shown, lockstep.log()])


def test_a_wrong_password_is_not_tried_in_a_loop_and_a_reload_reads_the_right_one(
    app, lockstep, proxy
):
    secret = lockstep.home / "engine.password"
    secret.write_text("wrong\n")
    lockstep.configure({"engine": {"password_file": secret}})
    work = app.serve()
    work.start()

    wait_for_value(lambda: lockstep.status()["engines"]["default"]["state"], "refused")
    # The engine also refuses the right password for three seconds after a wrong one.
    # The poller and the outbox try once each.
    assert holds_for(3.5, lambda: len(proxy.seen()) <= 2)
    assert lockstep.events("engine_refused")

    secret.write_text(f"{PASSWORD}\n")
    lockstep.ctl("reload")
    work.assert_done_once(1)


def test_check_reports_a_wrong_password(app, lockstep):
    lockstep.configure({"engine": {"password": "wrong"}})
    app.add()

    assert "401" in lockstep.ctl("check", expect=1).stdout
