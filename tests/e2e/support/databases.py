"""Databases for tests, copied from a template that is migrated once per cluster."""

from dataclasses import replace
from pathlib import Path

from harness.lockstep import Lockstep

OWNER = "shop"
TEMPLATE = "migrated"


def prepare(admin, prefix):
    admin.execute(f"create role {OWNER} login; create role clerk role {OWNER}")
    admin.execute("create role lockstep_app; create role lockstep_reader")
    furnish(admin.create_database(TEMPLATE, OWNER), prefix)


def furnish(db, prefix):
    with Lockstep(prefix, {"database": {"conninfo": db.conninfo}}) as lockstep:
        lockstep.ctl("migrate")
    db.execute(Path(__file__).with_name("shop.sql").read_text())


def add_role(admin, db, name, *, member_of=None):
    """Address `db` as a new role that owns nothing."""
    admin.execute(f"create role {name} login" + (f" in role {member_of}" if member_of else ""))
    return replace(db, user=name)


def copy_template(admin, name):
    with admin.connect() as connection:
        # Without fsync, files are quicker to copy than to log. Before 15 there is no other way.
        how = "strategy file_copy" if connection.info.server_version >= 150000 else ""
        connection.execute(f"create database {name} template {TEMPLATE} owner {OWNER} {how}")
    return replace(admin, name=name, user=OWNER)
