"""A reload swaps in new children without losing work; a bad file changes nothing."""

import signal
import socket

import pytest

from harness.lockstep import ROLES, render
from harness.processes import LOOPBACK, free_port, wait_until_gone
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


def test_the_admin_listener_moves(app, lockstep):
    app.serve()
    old_port = int(lockstep.admin_address.split(":")[1])
    lockstep.admin_address = f"{LOOPBACK}:{free_port()}"
    lockstep.configure({"lockstep": {"admin_listen": lockstep.admin_address}})

    assert lockstep.ctl_json("reload") == {"restart_needed": []}

    assert lockstep.passes("/healthz")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((LOOPBACK, old_port))


def test_a_port_that_is_taken_fails_the_reload_and_changes_nothing(app, lockstep):
    app.serve()
    executor = lockstep.child("executor")

    with socket.create_server((LOOPBACK, 0)) as taken:
        address = f"{LOOPBACK}:{taken.getsockname()[1]}"
        lockstep.configure({"lockstep": {"admin_listen": address}})
        assert address in lockstep.ctl("reload", expect=1).stderr

    assert lockstep.child("executor") == executor


def test_what_needs_a_restart_is_named_and_the_rest_is_applied(app, lockstep):
    app.serve()
    overlapping = lockstep.admin_address.replace(LOOPBACK, "0.0.0.0")
    lockstep.configure({"lockstep": {"admin_listen": overlapping}})
    added = app.add(name="added")

    assert "admin_listen changes only with a restart" in lockstep.ctl("reload").stdout
    lockstep.configure({"lockstep": {"control_socket": lockstep.home / "elsewhere"}})
    lockstep.process.send_signal(signal.SIGHUP)

    lockstep.wait_for_event("restart_needed", setting="control_socket")
    added.run()
