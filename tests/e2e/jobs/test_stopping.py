"""SIGTERM finishes what has begun and gives back the rest."""

import signal

from e2e.support.application import function
from harness.proxy import hold
from harness.waiting import holds_for, wait_for_value, wait_until


def test_a_stop_reports_finished_jobs_and_gives_back_unstarted_ones(app, gate, lockstep, proxy):
    lockstep.configure({"database": {"pool": 1}, "jobs": {"lock": "10m"}})
    committed = app.add(function(""), name="committed")
    work = app.add()
    queued = app.add(name="queued")
    late = app.add(name="late")
    lockstep.start()
    unreported = proxy.on_request(proxy.complete, hold)
    committed.start()
    proxy.wait_for(proxy.complete)
    # The poll that is open at the stop comes back with a job only afterwards.
    open_poll = proxy.on_reply(lambda fetch: late.type.encode() in fetch.reply.body, hold)
    work.start()
    gate.wait_for()
    queued.start()
    queued.wait_for_status(held=1, running=0)
    late.start()
    wait_until(lambda: open_poll.hits, "the poll to take the job")

    lockstep.process.send_signal(signal.SIGTERM)
    proxy.wait_for(proxy.release)
    assert lockstep.running
    open_poll.remove()
    unreported.remove()
    gate.open()

    assert lockstep.wait() == 0
    committed.wait_until_finished(1)
    work.wait_until_finished(1)
    assert app.effects() == 2
    assert [job.locked for job in queued.jobs() + late.jobs()] == [False, False]
    for each in (committed, work, queued, late):
        each.assert_nothing_spent()


def test_a_handler_that_outlasts_the_drain_is_rolled_back(app, gate, lockstep):
    lockstep.configure({"lockstep": {"drain_timeout": "1s"}})
    work = app.serve(lock="2s", timeout="2h")
    work.start()
    gate.wait_for()

    lockstep.stop()

    gate.wait_for(0)
    assert app.effects() == 0
    gate.open()
    lockstep.start()
    work.assert_done_once(1)


def test_a_second_signal_ends_the_drain_at_once(app, gate, lockstep):
    lockstep.configure({"lockstep": {"drain_timeout": "10m"}})
    work = app.serve(timeout="10m")
    work.start()
    gate.wait_for()

    lockstep.process.send_signal(signal.SIGTERM)
    assert holds_for(1, lambda: lockstep.running)
    lockstep.process.send_signal(signal.SIGTERM)

    wait_for_value(lambda: lockstep.running, False)
    work.assert_nothing_spent()
