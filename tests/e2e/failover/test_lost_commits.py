"""The database goes back in time under a running daemon, and the engine does not."""

from dataclasses import replace

import pytest

from e2e.support.outbox import Outbox
from e2e.support.reconciler import Reconciler
from harness.models import Receive, Task
from harness.processes import LOOPBACK, frozen
from harness.replicas import Backup, Standby
from harness.waiting import wait_for_value, wait_until

pytestmark = [pytest.mark.private_cluster, pytest.mark.slow]


class Setback:
    """Keeps a copy of the cluster, where the daemon looks when the first server is gone."""

    def __init__(self, kind, cluster, app):
        self._cluster = cluster
        self.copy = kind(cluster)
        self.db = replace(app.db, port=self.copy.port)
        both = f"host={LOOPBACK},{LOOPBACK} port={self.copy.port},{cluster.port}"
        self._lockstep = app.lockstep
        self._lockstep.configure({"database": {"conninfo": f"{app.db.conninfo} {both}"}})

    def mark(self):
        """What commits from now on will be lost."""
        self.copy.__enter__()
        if isinstance(self.copy, Standby):
            self._lockstep.ctl("check")  # The standby is named first, and is passed over.
            self.copy.catch_up()
            self.copy.fall_behind()

    def go_back(self):
        if isinstance(self.copy, Standby):
            self.copy.take_over()
        else:
            self._cluster.kill()
            self.copy.start()

    def findings(self):
        return sorted(self.db.rows("select kind, business_id from lockstep.findings"), key=str)


@pytest.fixture(params=[Standby, Backup], ids=["asynchronous standby", "older backup"])
def setback(request, cluster, app):
    setback = Setback(request.param, cluster, app)
    yield setback
    setback.copy.close()


@pytest.fixture
def reconciler(app):
    """No pass is due for an hour, so only noticing the other server brings one."""
    reconciler = Reconciler(app)
    reconciler.configure(interval="1h", grace="0s")
    return reconciler


def test_each_order_that_lost_commits_gets_its_finding(
    app, db, engine, lockstep, order, paid, reconciler, setback
):
    work = app.add(model=lambda last: [Receive(paid), Task(last)])
    reconciler.watch(work.type)
    lockstep.configure({"lockstep": {"heartbeat_timeout": "2m"}})
    lockstep.start()
    ended, unharmed, lost, doubled = (f"{order}-{each}" for each in range(4))
    reconciler.submit(work.type, ended)
    reconciler.submit(work.type, unharmed)
    with frozen(lockstep.child("outbox")):
        Outbox(db).start_process(work.type, doubled, {"key": doubled})
        setback.mark()

    wait_for_value(lambda: len(engine.instances(work.type)), 3)
    Outbox(db).send_message(paid, ended)
    work.wait_until_finished(1)
    reconciler.submit(work.type, lost)
    setback.go_back()

    expected = [("duplicate_instance", doubled), ("lost_commits", None)]
    expected += [("lost_start", lost), ("no_instance", ended)]
    wait_for_value(setback.findings, expected)


def test_a_lost_job_of_an_instance_that_still_runs_is_reported(
    app, db, engine, lockstep, order, paid, reconciler, setback
):
    work = app.add(model=lambda job: [Receive(paid), Task(job), Receive(f"{paid}-again")])
    reconciler.watch(work.type)
    lockstep.start()
    reconciler.submit(work.type, order)

    setback.mark()
    Outbox(db).send_message(paid, order)
    wait_until(lambda: app.effects() and not work.jobs(), "the job to be completed")
    setback.go_back()

    assert setback.db.value("select count(*) from effects") == 0
    wait_for_value(setback.findings, [("lost_commits", None)])


def test_an_order_that_began_and_ended_in_the_lost_time_is_reported(
    app, lockstep, order, reconciler, setback
):
    work = app.add()
    reconciler.watch(work.type)
    lockstep.start()

    setback.mark()
    reconciler.submit(work.type, order)
    work.wait_until_finished(1)
    setback.go_back()

    assert setback.db.rows("table orders") == []
    wait_for_value(setback.findings, [("lost_commits", None)])
