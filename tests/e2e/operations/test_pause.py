"""lockstepctl pause and resume."""

from concurrent.futures import ThreadPoolExecutor

from harness.waiting import holds_for, wait_for_value


def test_one_job_type_can_be_paused(app, lockstep):
    paused, other = app.add(name="paused"), app.serve()

    lockstep.ctl("pause", paused.type)
    paused.start()

    other.run()
    other.run()
    assert app.attempts() == 2
    assert (paused.status()["state"], other.status()["state"]) == ("paused", "active")
    lockstep.ctl("resume", paused.type)
    paused.wait_until_finished(1)
    paused.assert_nothing_spent()


def test_a_pause_survives_restarts_and_reloads(app, lockstep):
    work = app.serve(lock="2s")
    lockstep.ctl("pause")
    work.start()

    lockstep.kill_child("executor")
    lockstep.kill_child("poller")
    lockstep.ctl("reload")

    assert holds_for(1, lambda: app.attempts() == 0)
    assert work.status()["state"] == "paused"
    assert lockstep.passes("/readyz")
    lockstep.ctl("resume")
    work.assert_done_once(1)


def test_a_draining_pause_returns_once_nothing_is_held(app, gate, lockstep):
    work = app.serve(concurrency=1, lock="10m")
    work.start_many(6)
    gate.wait_for()

    with ThreadPoolExecutor() as background:
        pausing = background.submit(lockstep.ctl, "pause", "--drain")
        wait_for_value(lambda: work.status()["state"], "paused")
        still_waiting = holds_for(0.5, lambda: not pausing.done())
        gate.open()
        pausing.result()

    assert still_waiting
    assert work.status()["held"] == 0
    assert len(work.jobs()) == 6 - app.effects() > 0
    lockstep.ctl("resume")
    work.assert_done_once(6)


def test_an_unknown_job_type_is_refused(app, lockstep):
    app.serve()

    assert "nonsense" in lockstep.ctl("pause", "nonsense", expect=1).stderr
