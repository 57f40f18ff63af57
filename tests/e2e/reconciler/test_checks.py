"""[check] functions, the life of a finding, and on_finding."""

import pytest

from harness.waiting import wait_for_value, wait_until

UNPAID = """
    create function unpaid() returns table (business_id text, detail text) language sql
    as $$ select id, 'card 4111 was declined' from public.orders where status = 'RUNNING' $$
"""


@pytest.fixture
def unpaid(db, lockstep, reconciler):
    db.execute(UNPAID)
    lockstep.configure({"check unpaid": {"sql": "public.unpaid"}})


def test_a_finding_opens_closes_and_opens_anew(lockstep, reconciler, unpaid):
    lockstep.configure({"check unpaid": {"severity": "critical", "next_step": "Call them"}})
    lockstep.start()

    reconciler.set_order("o'1", "RUNNING")

    finding = reconciler.wait_for_only("unpaid", "o'1")
    assert (finding["severity"], finding["next_step"]) == ("critical", "Call them")
    assert finding["detail"] == "card 4111 was declined"
    assert "4111" not in lockstep.log()
    assert lockstep.metric("lockstep_findings_open", kind="unpaid", severity="critical") == 1
    reconciler.set_order("o'1", "DONE")
    reconciler.wait_until_resolved()
    reconciler.set_order("o'1", "RUNNING")
    expected = [("unpaid", "o'1", "resolved"), ("unpaid", "o'1", "open")]
    wait_for_value(reconciler.findings, expected)


def test_a_cause_that_passes_within_the_grace_leaves_nothing(db, lockstep, reconciler, unpaid):
    reconciler.configure(grace="1h")
    lockstep.start()
    reconciler.set_order("1", "RUNNING")
    reconciler.full_pass()
    assert db.column("select status from lockstep.finding_records") == ["suspected"]
    assert reconciler.findings() == []

    reconciler.set_order("1", "DONE")

    reconciler.full_pass()
    assert db.column("select status from lockstep.finding_records") == []


def test_a_check_cannot_write_and_its_failure_closes_nothing(db, lockstep, reconciler, unpaid):
    lockstep.start()
    reconciler.set_order("1", "RUNNING")
    reconciler.wait_for_only("unpaid", "1")

    db.execute("""
        create or replace function unpaid() returns table (business_id text, detail text)
        language sql as $$ delete from public.orders returning id, '' $$
    """)

    last = reconciler.full_pass()
    assert last["problem"] == "check unpaid: SQLSTATE 25006"
    assert "read-only" in last["problem_detail"]
    assert reconciler.findings() == [("unpaid", "1", "open")]
    wait_until(lambda: lockstep.status()["reconciler"]["detail"] == last["problem"], "the status")
    del lockstep.sections["check unpaid"]
    lockstep.configure({})
    lockstep.ctl("reload")
    reconciler.wait_until_resolved()


def test_on_finding_runs_once_and_may_repair(db, lockstep, reconciler, unpaid):
    db.execute("""
        create function repair(p_kind text, p_business_id text, p_evidence jsonb) returns void
        language sql as $$
            insert into public.effects (job_id, business_id, note)
            values (p_kind, p_business_id, p_evidence->>'function');
            update public.orders set status = 'DONE' where id = p_business_id
        $$
    """)
    reconciler.configure(on_finding="public.repair")
    lockstep.start()

    reconciler.set_order("1", "RUNNING")

    reconciler.wait_until_resolved()
    effects = db.rows("select job_id, business_id, note from effects")
    assert effects == [("unpaid", "1", "public.unpaid")]


def test_a_failing_on_finding_does_not_breed(db, lockstep, reconciler, unpaid):
    db.execute("create function repair() returns int language sql as 'select 1 / 0'")
    reconciler.configure(on_finding="public.repair")
    lockstep.start()

    reconciler.set_order("1", "RUNNING")

    expected = [("unpaid", "1", "open"), ("inbox_uncorrelated", "1", "open")]
    wait_for_value(reconciler.findings, expected)
    reconciler.outlast_grace()
    reconciler.outlast_grace()
    assert reconciler.findings() == expected


@pytest.mark.parametrize(
    ("section", "settings", "complaint"),
    [
        ("process p", {"running": "A"}, "needs table"),
        ("process p", {"table": "t"}, "needs running"),
        ("process p", {"table": "t", "running": "A, B", "finished": "B"}, "B is both"),
        ("check incident", {"sql": "f"}, "a kind of finding"),
    ],
)
def test_a_section_that_cannot_work_is_refused(lockstep, section, settings, complaint):
    lockstep.configure({section: settings})

    result = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert result.returncode == 78
    assert complaint in result.stderr
