"""This tree migrates the database of each release, and finishes the work that it holds."""

import gzip
import subprocess
from collections import Counter

import pytest

from e2e.support.inbox import prefer
from e2e.support.outbox import Outbox
from e2e.support.receiver import Receiver
from e2e.upgrade.scene import DEDUPED, FIXTURES, Scene
from harness.postgres import program
from harness.waiting import wait_for_value

RELEASES = sorted(path.name for path in FIXTURES.glob("release-*.sql.gz"))
assert RELEASES

# As if the daemon had died an hour ago: leases have run out, and no record is old.
MOVE_TIMES = """
    select format('update lockstep.%I set %2$I = %2$I + %3$L::interval',
        relname, attname, now() - (select at from dumped) - interval '1 hour')
    from pg_attribute join pg_class on pg_class.oid = attrelid
    where relnamespace = 'lockstep'::regnamespace and relkind = 'r'
        and atttypid = 'timestamptz'::regtype
"""


@pytest.fixture
def db(blank_db):
    return blank_db


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def restore(release, scene):
    """Brings the engine to where the release left it, and then the database."""
    app = scene.app
    for name in scene.works:
        scene.start_job(name)
    scene.ids["linked instance"] = app.engine.start(scene.review, business_key=app.name("linked"))

    script = gzip.decompress((FIXTURES / release).read_bytes()).decode()
    for name, value in scene.ids.items():
        script = script.replace(f"<{name}>", value)
    psql = [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", app.db.conninfo]
    subprocess.run(psql, input=script, text=True, check=True)
    app.db.execute(";".join(app.db.column(MOVE_TIMES)))

    for job, worker in app.db.rows("select job_id, job->>'worker' from lockstep.deferrals"):
        lock = {"workerId": worker, "lockDuration": 3_600_000}
        app.engine.call("POST", f"/external-task/{job}/lock", lock)


def finish_jobs(scene, outbox):
    ids, db = scene.ids, scene.app.db
    assert db.value("select lockstep.resolve_job(%s, lockstep.complete())", ids["deferred job"])
    result = {"taskId": ids["dispatched job"], "status": "COMPLETED"}
    assert scene.inbox.post(result, source="results").status == 202

    results = {name: work.result(ids[f"{name} instance"]) for name, work in scene.works.items()}

    assert results["unreported"]["attempt"] > 0
    effects = Counter(db.column("select job_id from effects"))
    assert [effects[ids[f"{name} job"]] for name in scene.works] == [1, 1, 1, 1, 0]
    assert outbox.begin_job("claimed") == [1]


def finish_inbox(scene):
    inbox = scene.inbox
    assert inbox.post({"id": "processed", "order": "a"}).status == 200
    assert scene.command().status == 200
    assert inbox.event("behind the dead")["status"] == "pending"

    scene.app.lockstep.ctl("inbox", "retry", "--reason", "repaired", "dead")

    inbox.wait_for_all(4, skipped=1, dead=1)
    expected = ["processed", "before the upgrade", "dead", "behind the dead"]
    assert [each for each in inbox.handled() if each not in scene.ids.values()] == expected
    assert scene.wizard(prefer(25)).status == 201


def finish_outbox(scene, outbox, receiver):
    engine = scene.app.engine
    assert outbox.status(outbox.publish(**DEDUPED)) == "delivered"

    scene.app.lockstep.ctl("outbox", "retry", "--reason", "repaired", "--status", "dead")

    wait_for_value(lambda: set(outbox.statuses()), {"delivered", "expired"})
    types = [request.headers["Lockstep-Event-Type"] for request in receiver.requests]
    assert sorted(types) == ["behind-the-dead", "dead", "in-flight", "new", "put-off", "scheduled"]
    assert types.index("dead") < types.index("behind-the-dead")
    assert [each.state for each in engine.instances(scene.payment)] == ["finished"]
    assert sorted(each.state for each in engine.instances(scene.review)) == ["active", "cancelled"]


@pytest.mark.parametrize("release", RELEASES)
def test_the_work_of_a_release_is_finished(app, db, lockstep, receiver, release, unique):
    scene, outbox = Scene(app, unique, receiver.url), Outbox(db)
    restore(release, scene)
    db.execute("create table repaired ()")

    lockstep.ctl("migrate")
    lockstep.start()

    finish_jobs(scene, outbox)
    finish_inbox(scene)
    finish_outbox(scene, outbox, receiver)
    assert outbox.transition("orders", "1", "SHIPPED", expected_version=1) == "applied"
    assert app.name("nobody") in lockstep.ctl("findings").stdout
    assert "PAID -> SHIPPED" in lockstep.ctl("trace", "1").stdout
