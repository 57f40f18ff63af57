"""A reload swaps in new children without losing work; a bad file changes nothing."""

import signal

from harness.lockstep import ROLES, render
from harness.processes import wait_until_gone
from harness.waiting import wait_for_value

SAYS = "create function say_{0}(out word text) language sql as $$ select '{0}' $$"


def test_job_types_can_be_added_changed_and_removed(app, db, lockstep):
    removed = app.add(name="removed")
    changed = app.serve(SAYS.format("old"), name="changed")
    assert changed.run() == {"word": "old"}
    old_children = [lockstep.child(role) for role in ROLES]
    db.execute(SAYS.format("new"))
    changed.configure(sql="say_new")
    del lockstep.sections[f"job {removed.type}"]
    added = app.add(name="added")

    lockstep.ctl("reload")
    wait_until_gone(old_children)

    removed.start()
    assert changed.run() == {"word": "new"}
    added.run()
    assert set(lockstep.status()["jobs"]) == {changed.type, added.type}
    assert [job.locked for job in removed.jobs()] == [False]


def test_a_running_job_finishes_under_the_old_children(app, gate, lockstep):
    work = app.serve(lock="10m")
    work.start()
    gate.wait_for()

    lockstep.process.send_signal(signal.SIGHUP)
    lockstep.wait_for_event("reloaded")
    work.start()
    gate.wait_for(2)

    assert "draining" in {child["state"] for child in lockstep.status()["children"]}
    gate.open()
    work.assert_done_once(2)
    assert app.attempts() == 2
    wait_for_value(lambda: len(lockstep.status()["children"]), len(ROLES))
    assert work.metric("lockstep_jobs_total", result="committed") == 2


def test_a_bad_file_keeps_the_old_settings_even_for_a_restarted_child(app, lockstep):
    work = app.serve(lock="2s")
    executor = lockstep.child("executor")
    lockstep.config.write_text(render(lockstep.sections) + "retrys = 1\n")

    assert "retrys" in lockstep.ctl("reload", expect=1).stderr
    lockstep.process.send_signal(signal.SIGHUP)

    assert "retrys" in str(lockstep.wait_for_event("reload_failed"))
    assert lockstep.child("executor") == executor
    lockstep.kill_child("executor")
    work.run()


def test_the_daemon_can_be_inspected_and_paused_while_its_file_is_bad(app, lockstep):
    work = app.serve()
    lockstep.config.write_text(render(lockstep.sections) + "retrys = 1\n")

    lockstep.ctl("pause")

    assert lockstep.ctl_json("status")["jobs"][work.type]["state"] == "paused"


def test_a_burst_of_reloads_under_load_costs_nothing(app, lockstep):
    work = app.serve(lock="10m")

    for _ in range(5):
        work.start_many(8)
        lockstep.ctl("reload")

    work.assert_done_once(40)
    wait_for_value(lambda: len(lockstep.status()["children"]), len(ROLES))
