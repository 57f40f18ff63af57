"""Status, health, metrics and the log."""

import re
import socket
from contextlib import suppress

from e2e.support.application import function
from harness import web
from harness.lockstep import ROLES
from harness.models import Task
from harness.waiting import wait_for_value


def test_status_describes_children_servers_and_job_types(app, gate, lockstep):
    work = app.serve(concurrency=1)
    work.start()
    gate.wait_for()

    status = lockstep.ctl_json("status")

    assert (status["pid"], status["healthy"], status["ready"]) == (lockstep.process.pid, True, True)
    children = {each["role"]: (each["state"], each["restarts"]) for each in status["children"]}
    assert children == dict.fromkeys(ROLES, ("running", 0))
    assert status["database"]["state"] == status["engines"]["default"]["state"] == "up"
    job = status["jobs"][work.type]
    assert (job["state"], job["held"], job["queued"], job["running"]) == ("active", 1, 0, 1)
    assert work.metric("lockstep_jobs_held") == 1
    assert lockstep.get("/readyz").json.keys() == status.keys()
    assert re.search(rf"{work.type} +active", lockstep.ctl("status").stdout)


def test_the_named_metrics_exist_before_the_first_job(app):
    work = app.serve()

    for name in (
        "workflow_worker_db_transaction_duration_ms_count",
        "workflow_worker_db_conflict_total",
        "workflow_worker_db_deadlock_total",
        "workflow_worker_idempotent_replay_total",
    ):
        assert work.metric(name) == 0


def test_jobs_are_counted_and_timed(app, lockstep):
    sql = function("perform pg_sleep(0.1); assert good;", arguments="good boolean")
    work = app.serve(sql, retries=2)
    for good in (True, True, False):
        work.start({"good": good})
    work.wait_until_finished(2)
    work.wait_for_incident()

    results = ("committed", "failed", "incident")
    assert [work.metric("lockstep_jobs_total", result=each) for each in results] == [2, 1, 1]
    duration = "workflow_worker_db_transaction_duration_ms"
    timed = work.metric(f"{duration}_count")
    assert work.metric(f"{duration}_bucket", le="+Inf") == timed >= 2
    assert work.metric(f"{duration}_sum") >= 100 * timed
    work.wait_for_status(held=0)
    assert lockstep.metric("lockstep_engine_answers_total", answer="accepted") >= 2


def test_counters_outlive_the_child_that_counted(app, lockstep):
    work = app.serve(lock="2s")
    work.run()
    wait_for_value(lambda: work.metric("lockstep_jobs_total", result="committed"), 1)

    lockstep.kill_child("executor")
    work.run()

    assert work.metric("lockstep_jobs_total", result="committed") == 2


def test_metrics_are_in_the_prometheus_text_format(app, lockstep):
    lockstep.configure({'job odd"name\\': {"sql": "take_effect"}})
    app.serve().run()
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'

    reply = lockstep.get("/metrics")

    assert reply.headers["content-type"].startswith("text/plain")
    family, families, series = None, [], []
    for line in reply.body.decode().splitlines():
        if line.startswith("# TYPE "):
            families.append(family := line.split()[2])
        elif not line.startswith("# HELP "):
            assert re.fullmatch(rf"{family}\w*(\{{{label}(,{label})*\}})? [-+.e\d]+", line)
            series.append(line.rpartition(" ")[0])
    assert len(set(families)) == len(families)
    assert len(set(series)) == len(series)
    assert all(name.startswith(("lockstep_", "workflow_")) for name in families)


def test_the_admin_listener_refuses_all_else_and_minds_no_idle_client(app, lockstep):
    app.serve()
    host, port = lockstep.admin_address.split(":")

    with socket.create_connection((host, int(port))) as idle:
        idle.sendall(b"GET /met")

        assert lockstep.get("/nonsense").status == 404
        assert web.request("POST", f"http://{lockstep.admin_address}/metrics").status >= 400
        assert lockstep.passes("/healthz")


def test_a_job_is_one_line_in_the_log(app, lockstep, proxy):
    work = app.serve()
    definition = work.deploy([Task(work.type, id="charge")])
    instance = work.start(business_key="order-1")
    work.result(instance)

    line = lockstep.wait_for_event("job_committed")

    expected = {
        "level": "info",
        "daemon": "executor",
        "type": work.type,
        "business_id": "order-1",
        "instance": instance,
        "definition": definition,
        "element": "charge",
        "job": proxy.delivered()[0],
        "result": "committed",
        "retries": "3",
    }
    assert {key: line.get(key) for key in expected} == expected
    assert lockstep.log().count(instance) == 1


def test_an_odd_business_id_cannot_break_a_log_line(app, lockstep):
    app.serve().run(business_key='a b="c"\nlevel=error event=forged \x1b[2J')

    assert lockstep.wait_for_event("job_committed")["business_id"].startswith('a b=\\"c\\"')
    assert "\x1b" not in lockstep.log()
    assert all(re.match(r"\d{4}-\S+ level=\w+ ", line) for line in lockstep.log().splitlines())


def test_the_log_level_silences_routine_events(app, lockstep):
    lockstep.configure({"lockstep": {"log_level": "warning"}})
    work = app.serve(function("assert attempt > 1;"))

    work.run()

    assert lockstep.stop() == 0
    assert len(lockstep.events("job_failed")) == 1
    assert "level=info" not in lockstep.log()


def test_the_admin_port_hangs_up_on_a_line_without_end(app, lockstep):
    app.serve()
    host, port = lockstep.admin_address.split(":")
    head = b"GET /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

    # Sooner than the 10 s after which any silent connection is closed.
    with socket.create_connection((host, port), 8) as client, suppress(ConnectionError):
        client.sendall(head + b"0" * 70_000)
        assert client.recv(1) == b""

    assert lockstep.get("/healthz").status == 200
