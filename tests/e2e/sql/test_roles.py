"""lockstep_app may call, lockstep_reader may look, and nobody else may do either."""

import pytest

from e2e.support.databases import add_role
from e2e.support.outbox import Outbox, refused
from harness.lockstep import Lockstep
from harness.postgres import Postgres

DENIED = "42501"
CALLS = [
    "start_process('p', 'order-1', dedupe_key => 'k')",
    "send_message('paid', 'order-1')",
    "cancel_process('p', 'order-1')",
    "complete_user_task('7')",
    "publish('hooks', 'changed', 'order-1')",
    "begin_command('submit', 'key-1')",
    "define_transitions('orders', '{\"NEW\": [\"PAID\"]}')",
    "transition('orders', 'order-1', 'PAID')",
    "try_transition('orders', 'order-1', 'PAID')",
    "finish_command('submit', 'key-1')",
]
VIEWS = ["outbox_events", "instances", "transitions", "commands", "processed_jobs"]


@pytest.fixture
def member(admin, db, orders, unique):
    def member(group):
        role = add_role(admin, db, unique, member_of=group)
        db.execute(f"grant select, update on orders to {role.user}")
        return role

    return member


def test_an_application_may_call_every_function(db, member):
    application = member("lockstep_app")

    for call in CALLS:
        application.execute(f"select lockstep.{call}")

    assert Outbox(db).statuses() == {"pending": 5}
    assert db.column("select actor from lockstep.transitions") == [application.user]


def test_an_application_cannot_read_or_change_events_or_the_audit(member):
    application = member("lockstep_app")

    for statement in (
        "select from lockstep.outbox_events",
        "delete from lockstep.outbox_queue",
        "update lockstep.transition_records set actor = null",
        "select lockstep.grant_worker(current_user)",
    ):
        assert refused(application.execute, statement).sqlstate == DENIED


def test_a_transition_needs_the_callers_own_right_to_the_table(db, member):
    application = member("lockstep_app")
    db.execute(f"revoke update on orders from {application.user}")

    assert refused(Outbox(application).transition, "orders", "order-1", "PAID").sqlstate == DENIED


@pytest.mark.parametrize("group", ["lockstep_reader", None])
def test_others_may_call_nothing(member, group):
    role = member(group)

    for call in CALLS:
        assert refused(role.execute, f"select lockstep.{call}").sqlstate == DENIED


def test_a_reader_may_read_every_view_by_business_id(member):
    reader = member("lockstep_reader")

    for view in VIEWS:
        assert reader.rows(f"select * from lockstep.{view} where business_id = 'order-1'") == []


def test_a_stranger_may_read_no_view(member):
    stranger = member(None)

    for view in VIEWS:
        assert refused(stranger.execute, f"select from lockstep.{view}").sqlstate == DENIED


@pytest.mark.slow
def test_migrate_creates_the_roles_if_it_may_and_does_without_them_if_not(prefix):
    roles = r"select rolname from pg_roles where rolname like 'lockstep\_%' order by 1"
    with Postgres() as cluster:
        cluster.admin.execute("create role shop login")
        db = cluster.create_database("shop", "shop")
        with Lockstep(prefix, {"database": {"conninfo": db.conninfo}}) as lockstep:
            assert "no role lockstep_app" in lockstep.ctl("migrate").stdout
            assert db.column(roles) == []

            cluster.admin.execute("alter role shop createrole")
            assert "no role" not in lockstep.ctl("migrate").stdout

        assert db.column(roles) == ["lockstep_app", "lockstep_reader"]
        application = add_role(cluster.admin, db, "application", member_of="lockstep_app")
        assert Outbox(application).start_process("p", "order-1")
