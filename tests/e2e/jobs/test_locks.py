"""Locks are short, renewed while a job is held, and never trusted to shut a rival out."""

import itertools

from harness.proxy import delay, drop, hold


def test_a_job_whose_fetch_was_lost_runs_after_one_short_lock(app, proxy):
    lost = proxy.on_reply(proxy.delivery, drop)
    work = app.serve(timeout="2h", lock="2s")
    work.start()

    work.assert_done_once(1)

    assert len(lost.hits) == 1
    assert len(proxy.delivered()) == 2


def test_the_lock_is_renewed_for_as_long_as_a_job_runs(app, gate, proxy):
    work = app.serve(lock="3s", concurrency=1)
    app.second_host().start()
    work.start()
    gate.wait_for()

    first = proxy.wait_for(proxy.renew)[0]
    proxy.wait_for(lambda each: proxy.renew(each) and each.started > first.started + 3)
    gate.open()

    work.assert_done_once(1)
    assert len(proxy.delivered()) == 1


def test_a_job_has_one_request_in_flight_and_none_after_its_outcome(app, gate, proxy):
    work = app.serve(lock="3s")
    proxy.on_request(proxy.renew, delay(0.5))
    proxy.on_request(proxy.complete, delay(1.5))
    work.start()
    proxy.wait_for(proxy.renew)

    gate.open()

    work.assert_done_once(1)
    work.wait_for_status(held=0)
    requests = proxy.seen(proxy.wire.job)
    assert all(a.ended <= b.started for a, b in itertools.pairwise(requests))
    assert proxy.complete(requests[-1])


def test_a_cancelled_job_has_its_handler_cancelled(app, db, engine, gate, proxy):
    work = app.serve(lock="1s")
    instance = work.start()
    gate.wait_for()

    engine.cancel(instance)

    gate.wait_for(0)
    work.wait_for_status(held=0)
    assert app.effects() == 0
    assert proxy.seen(proxy.fail) == []
    assert db.value("select count(*) from lockstep.job_failures") == 0


def test_the_handler_goes_on_when_renewals_get_no_answer(app, gate, proxy):
    work = app.serve(lock="1s", concurrency=1)
    with proxy.on_request(proxy.renew, drop, times=None):
        work.start()
        gate.wait_for()
        proxy.wait_for(proxy.renew, 3)

    gate.open()

    work.assert_done_once(1)
    assert app.attempts() == 1


def test_a_completion_that_hangs_is_given_up_and_sent_again(app, lockstep, proxy):
    lockstep.configure({"engine": {"timeout": "2s"}})
    proxy.on_request(proxy.complete, hold)
    work = app.serve(lock="2s")
    work.start()

    work.assert_done_once(1)

    assert len(proxy.seen(proxy.complete)) >= 2
