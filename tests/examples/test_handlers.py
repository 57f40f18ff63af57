"""The example handlers behind a real Lockstep, each with the job.conf that comes with it."""

import configparser
import socket
import subprocess
from contextlib import contextmanager

import pytest

from camunda8 import Client, StandIn
from examples.shop import EXAMPLES, PREFIX, ROLE, jdbc_url, new_order
from harness import maven
from harness.lockstep import Lockstep
from harness.models import Process, Task, UserTask
from harness.processes import LOOPBACK, free_port, wait_until_serving
from harness.proxy import Proxy, anything, drop
from harness.waiting import wait_for_value, wait_until


@pytest.fixture
def engine():
    with StandIn(search_lag=0) as server:
        yield Client(server.url)


@contextmanager
def serving(shop, engine, example, **settings):
    """Runs the example's job type as the only task of the process `example`."""
    job = configparser.ConfigParser()
    job.read(EXAMPLES / example / "job.conf")
    (section,) = job.sections()
    task = Task(section.split()[1], catch={None: [UserTask("caught")]})
    engine.deploy(Process(example, [task], retries=1))
    sections = {
        "database": {"conninfo": shop.conninfo},
        "engine": {"type": engine.dialect, "url": engine.url, "poll": "300ms"},
        section: {**job[section], **settings},
    }
    with Lockstep(PREFIX, sections) as lockstep:
        lockstep.start()
        try:
            yield
        finally:
            print(lockstep.log())


def result(engine, instance):
    wait_until(lambda: engine.finished(instance), "the instance to finish")
    return engine.variables(instance)


def error_code(shop, engine, instance):
    wait_for_value(lambda: engine.user_tasks(instance), ["caught"])
    query = "select error_code from lockstep.processed_jobs where instance_id = %s"
    return shop.value(query, instance)


def failure(shop, engine, process):
    (incident,) = wait_until(lambda: engine.incidents(process), "an incident")
    return shop.value("select message from lockstep.job_failures where job_id = %s", incident.job)


@pytest.fixture(autouse=True)
def forget_jobs(shop):
    """Each new engine hands out the same ids."""
    shop.execute("delete from lockstep.job_records; delete from lockstep.failure_records")


@pytest.fixture
def shipping(shop, tmp_path):
    """A proxy in front of the Java service."""
    port, log = free_port(), tmp_path / "log"
    classpath = maven.build(EXAMPLES / "http-handler", "example-http-handler")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath, "shop.ShipOrder"]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    with (
        log.open("wb") as output,
        subprocess.Popen([*command, jdbc_url(shop), str(port)], stderr=output) as service,
        Proxy(f"http://{LOOPBACK}:{port}/ship") as proxy,
    ):
        try:
            wait_until_serving(service, listens, log)
            yield proxy
        finally:
            service.kill()


def test_the_java_handler_ships_once_for_each_job(engine, shipping, shop):
    def start(order):
        return engine.start("http-handler", {"orderId": order})

    def assert_shipped_once(order):
        shop.execute("update shop.orders set status = 'IN_FULFILLMENT' where id = %s", order)
        parcel = result(engine, start(order))["parcel"]
        assert shop.value("select status from shop.orders where id = %s", order) == "COMPLETED"
        query = "select parcel from shop.shipments where order_id = %s"
        assert shop.column(query, order) == [parcel]

    with serving(shop, engine, "http-handler", http=shipping.url):
        shipping.on_reply(anything, drop)
        assert_shipped_once(new_order(shop))
        assert shop.column("select replays from lockstep.job_claims") == [1]

        assert error_code(shop, engine, start("unheard of")) == "NO_SUCH_ORDER"

        shop.execute(
            "select pg_terminate_backend(pid, 10000) from pg_stat_activity where usename = %s", ROLE
        )
        assert_shipped_once(new_order(shop))
        assert shipping.seen(lambda exchange: exchange.status == 503)

        shop.execute(f"revoke insert on shop.shipments from {ROLE}")
        start(new_order(shop))
        assert "permission denied" in failure(shop, engine, "http-handler")


def test_the_python_handler_quotes_refuses_and_fails(engine, shop):
    def start(**variables):
        return engine.start("exec-handler", {"orderId": order, **variables})

    order = new_order(shop)
    shop.execute((EXAMPLES / "exec-handler/quotes.sql").read_text())

    with serving(shop, engine, "exec-handler", exec=EXAMPLES / "exec-handler/quote_shipping.py"):
        assert result(engine, start(country="DE", grams=1500))["shippingCents"] == 480
        assert error_code(shop, engine, start(country="AQ", grams=1)) == "NOT_DELIVERABLE"
        start(country="DE")
        assert "grams" in failure(shop, engine, "exec-handler")

    assert shop.rows("select order_id, cents from shop.quotes") == [(order, 480)]
