"""Bearer tokens, given or fetched with OAuth's client credentials grant."""

import itertools
import json

import pytest

from e2e.support.application import function
from e2e.support.secrecy import assert_never_shown
from e2e.support.traffic import EngineProxy
from harness.models import Process
from harness.proxy import answer, anything, drop, hold, rewrite
from harness.tls import Front
from harness.waiting import holds_for, wait_until

both_dialects = pytest.mark.parametrize("dialect", ["camunda7", "camunda8"])

CLIENTS = ("poller", "outbox")  # Each of these children logs in for itself.


@pytest.fixture
def front(engine, identity):
    with Front(engine.url, accepts_token=identity.accepts) as front:
        yield front


@pytest.fixture
def proxy(engine, front):
    with EngineProxy(engine, front.url) as proxy:
        yield proxy


@pytest.fixture
def oauth(identity, lockstep):
    lockstep.configure({"engine": identity.settings, "lockstep": {"log_level": "debug"}})


def unauthorized(exchange):
    return exchange.status == 401


def renewals(identity):
    return identity.requests[len(CLIENTS) :]


def serve_logged_in(app, *arguments, **options):
    work = app.serve(*arguments, **options)
    for child in CLIENTS:
        app.lockstep.wait_for_event("engine_up", daemon=child)
    return work


def add_idle_types(app, count):
    names = (app.name(f"idle{number}") for number in range(count))
    app.lockstep.configure({f"job {name}": {"sql": "take_effect"} for name in names})


@both_dialects
def test_a_bearer_token_is_sent_and_a_reload_reads_its_successor(app, identity, lockstep, proxy):
    file = lockstep.home / "token"
    file.write_text(f"{identity.issue()}\n")
    lockstep.configure(
        {"engine": {"auth": "bearer", "token_file": file}, "lockstep": {"log_level": "debug"}}
    )
    work = app.serve(lock="2s")
    work.run()

    identity.revoke()
    assert "401" in app.wait_for_engine("refused")
    work.start()
    assert holds_for(1, lambda: len(proxy.seen(unauthorized)) <= 3)
    file.write_text(f"{identity.issue()}\n")
    lockstep.ctl("reload")

    work.assert_done_once(2)
    assert_never_shown(lockstep, *identity.tokens)


@both_dialects
def test_one_token_serves_a_whole_child_and_commands_log_in_too(oauth, app, identity, lockstep):
    add_idle_types(app, 3)

    serve_logged_in(app).run()

    assert len(identity.requests) == len(CLIENTS)
    lockstep.ctl("check")
    lockstep.ctl("deploy", app.model_file(Process(app.name("model"), [])))
    assert_never_shown(lockstep, identity.client_secret, *identity.tokens)


@pytest.mark.slow
def test_short_tokens_are_renewed_before_any_is_refused(oauth, app, identity, proxy):
    identity.lifetime = 5
    work = serve_logged_in(app, function("perform pg_sleep(0.1);"), retries=1)

    started = []
    wait_until(lambda: started.append(work.start()) or len(renewals(identity)) >= 2, "two renewals")

    work.assert_done_once(len(started))
    assert proxy.seen(unauthorized) == []
    logins = [identity.requests[0], *renewals(identity)]
    assert all(b.at - a.at >= 3 for a, b in itertools.pairwise(logins))


@pytest.mark.slow
def test_polling_goes_on_with_the_old_token_while_a_renewal_hangs(oauth, app, identity, proxy):
    grant = {"access_token": identity.issue(), "expires_in": "9"}  # Some services quote it.
    identity.fail_next(200, times=len(CLIENTS), body=json.dumps(grant).encode())
    serve_logged_in(app)
    identity.delay = 600
    identity.most_in_flight = 0
    wait_until(lambda: identity.most_in_flight, "the renewal")

    proxy.wait_for_more(proxy.fetch, 2)

    assert identity.most_in_flight == 1
    app.lockstep.kill()


@both_dialects
def test_a_token_revoked_after_the_commit_costs_one_renewal_and_a_resend(
    oauth, app, identity, proxy
):
    proxy.on_request(proxy.complete, lambda _: identity.revoke())
    work = serve_logged_in(app, retries=1)
    work.start()

    work.assert_done_once(1)

    proxy.wait_for(lambda each: proxy.complete(each) and each.status == 204)
    assert [each.status for each in proxy.seen(proxy.complete)] == [401, 204]
    assert len(renewals(identity)) == 1
    assert not app.lockstep.events("engine_refused")


def test_many_refusals_of_one_token_cause_one_renewal(oauth, app, identity, proxy):
    add_idle_types(app, 10)
    work = serve_logged_in(app)
    work.run()

    with proxy.on_request(proxy.fetch, hold, times=None) as polls:
        wait_until(lambda: len(polls.hits) == 11, "a poll for each job type")
        identity.revoke()

    proxy.wait_for(unauthorized, 11)
    work.run()
    assert len(renewals(identity)) == 1


@pytest.mark.slow
def test_fifty_job_types_wait_for_a_busy_token_service_with_one_request(
    oauth, app, identity, lockstep
):
    lockstep.configure({"engine": {"poll": "2s"}})
    add_idle_types(app, 49)
    work = serve_logged_in(app, retries=1, lock="2s")
    work.run()

    identity.delay = 0.1
    identity.most_in_flight = 0
    identity.fail_next(429, times=3, body=f"slow down, {identity.client_secret}".encode())
    identity.revoke()
    assert "429" in app.wait_for_engine("away")
    work.start()

    work.assert_done_once(2)
    assert [each.status for each in renewals(identity)] == [429, 429, 429, 200]
    assert identity.most_in_flight == 1
    waits = [b.at - a.at for a, b in itertools.pairwise(renewals(identity))]
    assert all(wait >= least for wait, least in zip(waits, (0.5, 1, 2), strict=True))
    assert_never_shown(lockstep, identity.client_secret, *identity.tokens)


@both_dialects
def test_each_kind_of_outage_shows_and_polling_resumes(oauth, app, identity, lockstep, proxy):
    def shows_and_ends(words, end):
        wait_until(lambda: words in app.wait_for_engine("away"), f"status to say {words}")
        assert lockstep.metric("lockstep_engine_up") == 0
        assert any(words in str(event) for event in lockstep.events("engine_away"))
        end()
        app.wait_for_engine("up")
        work.run()

    identity.outage = 503
    work = app.serve(lock="2s", retries=1)
    shows_and_ends("HTTP 503", lambda: setattr(identity, "outage", None))
    page = answer(502, html="<h1>Bad Gateway</h1>")
    shows_and_ends("HTTP 502", proxy.on_request(anything, page, times=None).remove)
    shows_and_ends("JSON", proxy.on_reply(anything, rewrite(b"]", b""), times=None).remove)
    shows_and_ends("returned nothing", proxy.on_request(anything, drop, times=None).remove)

    work.assert_done_once(4)


@pytest.mark.parametrize(
    ("setting", "status"), [("client_secret", "401"), ("audience", "403"), ("scope", "400")]
)
def test_a_refused_login_is_not_tried_in_a_loop(oauth, app, identity, lockstep, setting, status):
    lockstep.configure({"engine": {setting: "wr0ng"}})
    work = app.serve()
    work.start()

    assert status in app.wait_for_engine("refused")

    assert holds_for(1, lambda: len(identity.requests) <= 2 * len(CLIENTS))
    assert "token service" in lockstep.ctl("check", expect=1).stdout
    lockstep.configure({"engine": identity.settings})
    lockstep.ctl("reload")
    work.assert_done_once(1)


def test_an_engine_that_refuses_fresh_tokens_causes_no_login_loop(oauth, app, front, identity):
    add_idle_types(app, 10)
    work = serve_logged_in(app, lock="2s", retries=1)
    work.run()

    front.accepts_token = lambda _: False
    assert "401" in app.wait_for_engine("refused")
    work.start()

    assert holds_for(1.5, lambda: len(renewals(identity)) <= 3)
    front.accepts_token = identity.accepts
    work.assert_done_once(2)


@pytest.mark.parametrize(
    "body",
    [b"<h1>Sign in</h1>", b'{"access_token": ""}', b'{"access_token": "a\\r\\nX-Injected: 1"}'],
    ids=["a page", "empty", "two lines"],
)
def test_a_reply_without_a_usable_token_is_not_passed_on(oauth, identity, lockstep, proxy, body):
    identity.fail_next(200, body=body)

    assert "no token" in lockstep.ctl("check", expect=1).stdout

    assert proxy.seen() == []
