"""Both example applications, on the demo's shop, as a role that has only what role.sql grants."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from examples.shop import EXAMPLES, ROLE, jdbc_url, new_order
from harness import maven
from harness.waiting import PATIENCE


@pytest.fixture(scope="module", params=["mybatis", "psycopg"])
def command(request, shop):
    if request.param == "psycopg":
        conninfo = replace(shop, user=ROLE).conninfo
        return [sys.executable, EXAMPLES / "psycopg/submit_order.py", conninfo]
    classpath = maven.build(EXAMPLES / "mybatis", "example-mybatis")
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath, "shop.SubmitOrder", jdbc_url(shop)]


class Order:
    """A new draft, with idempotency keys of its own."""

    def __init__(self, shop, command):
        self.id = new_order(shop)
        self._shop = shop
        self._command = command

    def _run(self, version, key, status):
        command = [*self._command, self.id, str(version), f"{self.id}/{key}"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def submit(self, version=0, key="first"):
        return json.loads(self._run(version, key, 0).stdout)

    def refusal(self, version=0, key="first"):
        """The SQLSTATE of a submission that must fail."""
        return self._run(version, key, 1).stderr.partition(":")[0]

    def traces(self):
        queries = {
            "order": "select status, version from shop.orders where id = %s",
            "commands": "select response from lockstep.commands where business_id = %s",
            "transitions": """
                select from_status, to_status, command_id is not null
                from lockstep.transitions where entity_id = %s""",
            "events": """
                select id::text, kind, name, payload, status
                from lockstep.outbox_events where business_id = %s""",
        }
        return {name: self._shop.rows(query, self.id) for name, query in queries.items()}


@pytest.fixture
def order(shop, command):
    return Order(shop, command)


def test_a_submission_commits_the_command_the_step_and_the_start(order):
    response = order.submit()

    assert response["result"] == "applied"
    start = (response["eventId"], "start", "order-fulfillment", {"orderId": order.id}, "pending")
    assert order.traces() == {
        "order": [("SUBMITTED", 1)],
        "commands": [(response,)],
        "transitions": [("DRAFT", "SUBMITTED", True)],
        "events": [start],
    }


def test_a_repeat_gets_the_same_response_and_does_nothing(order):
    response, traces = order.submit(), order.traces()

    assert order.submit() == response
    assert order.traces() == traces


def test_the_same_key_with_another_request_is_refused(order):
    order.submit()
    traces = order.traces()

    assert order.refusal(version=1) == "LS423"
    assert order.traces() == traces


def test_a_new_key_starts_no_second_process(order):
    order.submit()

    assert order.submit(key="second") == {"result": "already_applied", "eventId": None}
    assert len(order.traces()["events"]) == 1


def test_an_illegal_step_rolls_everything_back(shop, order):
    shop.execute("update shop.orders set status = 'CANCELLED' where id = %s", order.id)
    traces = order.traces()

    assert order.refusal() == "LS422"
    assert order.traces() == traces


def test_a_stale_version_leaves_the_key_free(order):
    assert order.refusal(version=7) == "LS409"
    assert order.submit(version=0)["result"] == "applied"
