"""The life of an `exec` handler's programs, and what they start with."""

import os
import signal
from pathlib import Path

import pytest

from e2e.handlers.kinds import APPLY, on_one_dialect, programs, relay_to, wait_for_outage
from e2e.support.connectors import completed
from e2e.support.secrecy import assert_never_shown
from harness.processes import children_of, is_running, wait_until_gone
from harness.waiting import wait_until

pytestmark = on_one_dialect

# Completes the job in $job.
ANSWER = r"""printf '%s\n' "$job" | sed 's/.*\("taskId": *"[^"]*"\).*/{\1,"status":"COMPLETED"}/'"""


@pytest.fixture
def kind():
    return "exec"


@pytest.fixture
def script(tmp_path):
    def script(*lines):
        path = tmp_path / "handler"
        (draft := path.with_suffix(".new")).write_text("\n".join(["#!/bin/sh", *lines, ""]))
        draft.chmod(0o755)
        return draft.replace(path)

    return script


def nul_separated(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text().split("\0")[:-1]


def test_a_program_starts_on_demand_serves_many_jobs_and_ends_with_us(lockstep, serve, service):
    work = serve()
    assert children_of(lockstep.child("executor")) == []

    for _ in range(3):
        work.run()

    (program,) = set(programs(service))
    assert lockstep.stop() == 0
    wait_until_gone([program])


def test_a_program_gets_its_arguments_and_nothing_of_ours(lockstep, serve, service, tmp_path):
    lockstep.environment |= {"LANG": "C.UTF-8", "PGPASSWORD": "ours", "API_KEY": "ours"}
    arguments = ["two words", "$HOME", "*", "a|b", "é", ""]
    work = serve(exec=relay_to(service, *arguments), env='A=1 B="x y" KEY=s3cret=$A')

    work.run()

    (program,) = programs(service)
    assert nul_separated(program, "cmdline")[-len(arguments) :] == arguments
    environment = dict(entry.split("=", 1) for entry in nul_separated(program, "environ"))
    assert environment.pop("PATH")
    assert environment == {"LANG": "C.UTF-8", "A": "1", "B": "x y", "KEY": "s3cret=$A"}
    assert sorted(os.listdir(f"/proc/{program}/fd")) == ["0", "1", "2"]
    assert os.readlink(f"/proc/{program}/cwd") == "/"
    assert os.getpgid(program) == program
    assert_never_shown(lockstep, "s3cret")


def test_a_program_on_the_path_gets_the_variables_of_a_file_and_default_signals(
    lockstep, script, serve, tmp_path
):
    (variables := tmp_path / "env").write_text("A=1\nB=x y\n")
    path = script(
        'echo "$A,$B" >&2', "grep -E 'Sig(Blk|Ign)' /proc/self/status >&2", "read -r job", ANSWER
    )

    serve(exec=f"sh {path}", env_file=variables).run()

    wait_until(lambda: len(lockstep.events("program_said")) == 3, "three lines in the log")
    values, *masks = (" ".join(line.values()) for line in lockstep.events("program_said"))
    assert "1,x y" in values
    assert all("0" * 16 in mask for mask in masks)


def test_a_flood_on_stderr_blocks_nothing_and_forges_no_log_line(lockstep, script, serve):
    path = script(
        "read -r job",
        r"printf 'a\rb\033[31m\377 event=forged\n' >&2",
        r"head -c 300000 /dev/zero | tr '\0' x >&2",
        r"printf '\nlast words' >&2",
        ANSWER,
    )

    serve(exec=path).run()

    wait_until(lambda: "last words" in lockstep.log(), "the unfinished line in the log")
    log = lockstep.log_file.read_bytes()
    assert not set(log) & set(b"\r\033\377")
    assert max(map(len, log.splitlines())) < 20_000
    assert lockstep.events("forged") == []


@pytest.mark.parametrize("fault", ["crash", "hang", "rubbish"])
def test_a_program_at_fault_is_replaced_and_costs_only_its_own_job(db, fault, serve, service):
    misdeed = {"crash": None, "hang": service.hang, "rubbish": b"Starting up..."}[fault]
    service.script(completed, misdeed, completed)
    work = serve(apply=APPLY, concurrency=1, timeout="2s" if fault == "hang" else None)

    work.start_many(4)

    work.wait_until_finished(4)
    assert work.failures() == [2]
    assert db.rows("select job_id, sqlstate from lockstep.job_failures") == [
        (service.jobs()[1]["taskId"], "LS007")
    ]
    first, at_fault, *successors = programs(service)
    assert first == at_fault not in successors
    wait_until_gone([at_fault])


def test_a_killed_program_leaves_its_neighbour_alone(serve, service):
    work = serve(concurrency=2)
    with service.holding():
        work.start_many(2)
        service.wait_for(2)
        victim, neighbour = programs(service)
        os.kill(victim, signal.SIGKILL)
        wait_until_gone([victim])

    work.wait_until_finished(2)
    assert work.failures() == [2]
    assert is_running(neighbour)


@pytest.mark.parametrize(
    "misdeed", ["wait", "exit 3", "echo rubbish; wait", "exec >&-; wait", "yes | tr -d '\\n'"]
)
def test_what_a_program_at_fault_started_ends_with_it(misdeed, script, serve, tmp_path):
    noted = tmp_path / "child"
    path = script("trap '' TERM", "sleep 60 &", f"echo $! >{noted}", "read -r job", misdeed)
    work = serve(exec=path, timeout="1s", retries=1)
    work.start()

    work.wait_for_incident()

    wait_until_gone([int(noted.read_text())])


def test_a_program_that_dies_between_jobs_costs_nothing(serve, service):
    work = serve(apply=APPLY, retries=1)
    work.run()

    os.kill(programs(service)[0], signal.SIGKILL)
    work.start()

    work.assert_done_once(2)


def test_a_program_may_end_after_each_job(script, serve):
    work = serve(exec=script("read -r job", ANSWER), apply=APPLY, retries=1, concurrency=1)

    work.start_many(5)

    work.assert_done_once(5)


def test_a_spare_line_is_never_taken_for_the_next_jobs_result(script, serve):
    path = script(
        "while read -r job; do", f"result=$({ANSWER})", r'echo "$result\n$result"', "done"
    )
    work = serve(exec=path, apply=APPLY, retries=1, concurrency=1)

    work.start_many(3)

    work.assert_done_once(3)


@pytest.mark.parametrize("flaw", ["missing", "ends at once"])
def test_a_program_that_cannot_take_jobs_is_an_outage(db, flaw, script, serve, service):
    path = script("echo 'No module named shop' >&2", "exit 1")
    work = serve(exec=path, apply=APPLY, retries=1)
    if flaw == "missing":
        path.unlink()
    work.start_many(3)
    wait_for_outage(work, "program")

    script(f"exec {relay_to(service)}")

    work.assert_done_once(3)
    assert db.value("select count(*) from lockstep.job_failures") == 0


def test_a_reload_starts_the_programs_new_version(lockstep, serve, service):
    work = serve()
    work.run()
    old_executor = lockstep.child("executor")

    work.configure(exec=relay_to(service, "new"))
    lockstep.ctl("reload")

    wait_until_gone([old_executor, *programs(service)])
    work.run()
    assert nul_separated(programs(service)[-1], "cmdline")[-1] == "new"


@pytest.mark.parametrize("end", ["drain", "kill"])
def test_a_busy_program_does_not_outlive_the_daemon(end, lockstep, serve, service):
    lockstep.configure({"lockstep": {"drain_timeout": "1s"}})
    service.script(service.hang)
    work = serve(timeout="2h")
    work.start()
    service.wait_for()

    lockstep.stop() if end == "drain" else lockstep.kill()

    wait_until_gone(programs(service))
    work.assert_nothing_spent()
