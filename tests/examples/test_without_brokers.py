"""A build without librdkafka and rabbitmq-c works, and says what it lacks."""

import subprocess

import pytest

from e2e.support.receiver import Receiver
from harness import BUILD, CHECKOUT
from harness.lockstep import Lockstep
from harness.postgres import Postgres
from harness.processes import LOOPBACK, free_port
from harness.waiting import wait_for_value

NAME = "without-brokers"
PREFIX = BUILD / NAME / "install"


@pytest.mark.timeout(600)
def test_a_build_without_both_libraries_works_and_refuses_their_settings():
    options = ["--enable-werror", "--without-kafka", "--without-amqp", "CFLAGS=-O0"]
    subprocess.run([CHECKOUT / "tests/build", NAME, *options], check=True)
    libraries = subprocess.check_output(["ldd", *PREFIX.glob("libexec/**/lockstep-*")], text=True)
    assert "libpq" in libraries
    assert "rdkafka" not in libraries and "rabbitmq" not in libraries

    with Postgres() as postgres, Receiver() as receiver:
        database = postgres.create_database("shop")
        sections = {
            "database": {"conninfo": database.conninfo},
            "destination hooks": {"type": "http", "url": receiver.url},
        }
        with Lockstep(PREFIX, sections) as lockstep:
            lockstep.ctl("migrate")
            lockstep.start()
            event = database.value("select lockstep.publish('hooks', 'changed', 'a')::text")
            wait_for_value(receiver.events, [event])

    nowhere = f"{LOOPBACK}:{free_port()}"
    for refused in [
        {"destination events": {"type": "kafka", "brokers": nowhere, "topic": "events"}},
        {"source orders": {"type": "amqp", "url": f"amqp://{nowhere}", "queue": "q", "sql": "f"}},
    ]:
        with Lockstep(PREFIX, sections | refused) as lockstep:
            daemon = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)
        assert daemon.returncode == 78
        assert "built without" in daemon.stderr
