"""lockstepd keeps its children alive, and takes them along when it goes."""

import os
import signal
import socket
import subprocess

import pytest

from harness.lockstep import ROLES, read_proc
from harness.processes import LOOPBACK, children_of, free_port, is_running, wait_until_gone
from harness.waiting import PATIENCE, holds_for, wait_for_value, wait_until


@pytest.mark.parametrize("role", ROLES)
def test_a_killed_child_is_restarted_alone_and_its_jobs_are_not_lost(app, gate, lockstep, role):
    work = app.serve(lock="2s")
    bystanders = {other: lockstep.child(other) for other in ROLES if other != role}
    work.start()
    gate.wait_for()

    lockstep.kill_child(role)
    gate.open()

    work.assert_done_once(1)
    assert {other: lockstep.child(other) for other in bystanders} == bystanders
    assert lockstep.metric("lockstep_child_restarts_total", role=role) == 1
    assert lockstep.events("child_exited", role=role)


@pytest.mark.parametrize("role", ROLES)
def test_a_hung_child_is_replaced(app, lockstep, role):
    lockstep.configure({"lockstep": {"heartbeat_timeout": "3s"}})
    work = app.serve(lock="2s")
    hung = lockstep.child(role)

    os.kill(hung, signal.SIGSTOP)

    assert lockstep.ctl_json("status")["pid"] == lockstep.process.pid
    lockstep.wait_for_event("child_hung", role=role)
    wait_until_gone([hung])
    work.run()


def test_a_child_that_keeps_dying_is_restarted_ever_more_slowly(app, lockstep):
    app.serve()

    def poller():
        return next(child for child in lockstep.status()["children"] if child["role"] == "poller")

    def kill_and_see_it_wait():
        os.kill(victim := lockstep.child("poller"), signal.SIGKILL)
        wait_until(lambda: poller()["pid"] != victim, "the death to be noticed")
        return holds_for(0.5, lambda: poller()["state"] == "waiting" and not healthy())

    def healthy():
        return lockstep.passes("/healthz")

    assert any(kill_and_see_it_wait() for _ in range(8))
    wait_until(healthy, "the restart")


@pytest.mark.parametrize("children_are", ["busy", "hung"])
def test_no_child_outlives_a_killed_supervisor(app, gate, lockstep, children_are):
    work = app.serve(lock="2s")
    work.start()
    gate.wait_for()
    children = children_of(lockstep.process.pid)
    assert len(children) == len(ROLES)
    for child in children if children_are == "hung" else []:
        os.kill(child, signal.SIGSTOP)

    lockstep.process.kill()

    wait_until_gone(children)
    lockstep.wait()
    gate.open()
    lockstep.start()
    work.assert_done_once(1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_a_signal_to_the_whole_group_is_an_orderly_stop(app, gate, lockstep, how):
    work = app.serve()
    work.start()
    gate.wait_for()
    children = children_of(lockstep.process.pid)

    os.killpg(lockstep.process.pid, how)
    assert holds_for(0.5, gate.waiting)
    gate.open()

    assert lockstep.wait() == 0
    work.assert_done_once(1)
    assert not any(map(is_running, children))


def test_a_second_daemon_cannot_take_over_the_control_socket(app, lockstep):
    app.serve()
    intruder = app.second_host()
    intruder.configure({"lockstep": {"control_socket": lockstep.home / "control"}})

    assert intruder.run(intruder.lockstepd, "-c", intruder.config).returncode != 0

    assert lockstep.ctl_json("status")["pid"] == lockstep.process.pid


def test_an_admin_port_in_use_is_named(app, lockstep):
    app.serve()
    intruder = app.second_host()
    intruder.configure({"lockstep": {"admin_listen": lockstep.admin_address}})

    result = intruder.run(intruder.lockstepd, "-c", intruder.config)

    assert result.returncode != 0
    assert lockstep.admin_address in result.stderr


def test_secrets_are_in_no_childs_arguments_or_environment(app, lockstep):
    lockstep.configure(
        {"database": {"password": "hunter2"}, "engine": {"user": "u", "password": "hunter3"}}
    )
    app.serve().run()

    for role in ROLES:
        pid = lockstep.child(role)
        assert f"lockstep-{role}" in read_proc(pid, "cmdline")
        assert "hunter" not in read_proc(pid, "cmdline") + read_proc(pid, "environ")


def test_every_daemon_gives_up_new_privileges_also_without_systemd(app, lockstep):
    app.serve()

    for pid in (lockstep.process.pid, *map(lockstep.child, ROLES)):
        assert "NoNewPrivs:\t1" in read_proc(pid, "status")


def test_a_secret_that_every_user_may_read_is_pointed_out(app, lockstep):
    for name, mode in (("open", 0o644), ("closed", 0o640)):
        (lockstep.home / name).write_text("hunter2")
        (lockstep.home / name).chmod(mode)
    lockstep.configure(
        {"database": {"password_file": "open"}, "engine": {"user": "u", "password_file": "closed"}}
    )
    app.serve()
    assert lockstep.events("secret_exposed") == []

    lockstep.home.chmod(0o755)
    lockstep.ctl("reload")

    lockstep.wait_for_event("reloaded")
    assert [each["file"] for each in lockstep.events("secret_exposed")] == [f"{lockstep.home}/open"]


def test_a_config_that_only_a_child_can_fault_exits_78_too(lockstep):
    (lockstep.home / "pem").write_text("not a certificate\n")
    lockstep.configure({"inbox": {"listen": f"{LOOPBACK}:{free_port()}", "cert_file": "pem"}})

    result = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert result.returncode == os.EX_CONFIG
    assert "cert_file" in result.stderr


@pytest.mark.parametrize(
    "garbage", [b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\3abc", b"\0\0\0\0"], ids=repr
)
def test_a_confused_control_client_loses_only_its_connection(app, lockstep, garbage):
    app.serve()
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(30)
        client.connect(str(lockstep.home / "control"))
        client.sendall(garbage)
        while client.recv(4096):
            pass

    wait_for_value(lambda: lockstep.ctl_json("status")["healthy"], True)


def test_the_control_socket_is_closed_to_other_users(app, lockstep):
    app.serve()

    assert (lockstep.home / "control").stat().st_mode & 0o007 == 0


@pytest.mark.parametrize("role", ROLES)
def test_a_child_refuses_a_supervisor_of_another_version(prefix, role):
    hello_from_version_127 = b"\0\0\0\3\x92\x00\x7f"
    program = prefix / f"libexec/lockstep/lockstep-{role}"
    supervisor, channel = socket.socketpair()
    with supervisor, channel:
        supervisor.sendall(hello_from_version_127)

        child = subprocess.run(
            ["sh", "-c", 'exec "$0" 3<&0 4<&0', program],
            stdin=channel,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    assert child.returncode == os.EX_PROTOCOL
    assert "restart lockstepd" in child.stderr
