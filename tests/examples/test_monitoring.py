"""The alert rules under promtool, and they and the dashboard on a Prometheus that scrapes the demo.

It leaves a picture of the broken order's trace, like that in the docs, in build/trace.png.
"""

import json
import re
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import pytest
import yaml
from demo.provider import Provider
from demo.shop import open_shop
from demo.trouble import PAGE, break_an_order

from examples.shop import PREFIX
from harness import BUILD, CHECKOUT, web
from harness.browser import chromium
from harness.processes import LOOPBACK, free_port, kill_with_children, wait_until_serving
from harness.waiting import wait_for_value

RULES_FILE = CHECKOUT / "contrib/prometheus/alerts.yml"
RULES = {
    rule["alert"]: rule for rule in yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]
}
DASHBOARD = json.loads((CHECKOUT / "contrib/grafana/lockstep.json").read_text())

JOBS = 'lockstep_jobs_total{{job_type="charge",result="{}"}}'.format
BUCKET = 'workflow_worker_db_transaction_duration_ms_bucket{{job_type="charge",le="{}"}}'.format
REQUESTS = 'lockstep_inbox_requests_total{{route="events",code="{}"}}'.format
FINDINGS = 'lockstep_findings_open{{kind="incident",severity="{}"}}'.format
STEADY, BLIP = "0+60x40", "1x38 0 0"

# For each alert and series: 40 minutes that must fire it, and 40 that must not.
HISTORIES = {
    "LockstepDown": {'up{job="lockstep"}': ("1x30 0x9", BLIP)},
    "LockstepChildKeepsDying": {
        'lockstep_child_restarts_total{role="poller"}': ("0+1x40", "0x35 1x4")
    },
    "LockstepDatabaseAway": {"lockstep_database_up{}": ("1x30 0x9", BLIP)},
    "LockstepEngineAway": {'lockstep_engine_up{engine="default"}': ("1x30 0x9", BLIP)},
    "LockstepBreakerOpen": {'lockstep_breaker_open{job_type="charge"}': ("1x40", "0x38 1 1")},
    "LockstepIncidents": {
        JOBS("incident"): ("0x35 1x4", "0x5 1x34"),
        JOBS("failed"): (STEADY,) * 2,
    },
    "LockstepJobsFail": {JOBS("failed"): ("0+20x40", "0+2x40"), JOBS("committed"): (STEADY,) * 2},
    "LockstepOutcomesRefused": {
        'lockstep_engine_answers_total{engine="default",answer="refused"}': ("0x35 1x4", "7x40"),
        'lockstep_engine_answers_total{engine="default",answer="gone"}': (STEADY,) * 2,
    },
    "LockstepJobsSlow": {
        BUCKET("5000"): ("0+30x40", "0+59x40"),
        BUCKET("30000"): (STEADY,) * 2,
        BUCKET("+Inf"): (STEADY,) * 2,
    },
    "LockstepDeadlocks": {
        'workflow_worker_db_deadlock_total{job_type="charge"}': ("0+2x40", "0x35 3x4")
    },
    "LockstepDeliveryFails": {
        'workflow_outbox_publish_failure_total{target="engine:default"}': ("0+2x40", "0x35 9x4")
    },
    "LockstepOutboxGrows": {"workflow_outbox_pending_total{}": ("2000x40", "90000-1000x40")},
    "LockstepInboxGrows": {"workflow_inbox_pending_total{}": ("1000+50x40", "0+5x40")},
    "LockstepSendersRefused": {REQUESTS(401): (STEADY, "0+2x40"), REQUESTS(202): (STEADY,) * 2},
    "LockstepCriticalFindings": {
        FINDINGS("critical"): ("0x39 1", "0x40"),
        FINDINGS("warning"): ("1x40",) * 2,
    },
    "LockstepFindings": {FINDINGS("warning"): ("1x40", "0x35 1x4")},
    "LockstepReconcilerStalls": {"lockstep_reconciler_pass_age_seconds{}": (STEADY, "30x40")},
}


def promtool_test(alert, fires):
    """On two hosts: an alert comes once for each if it names the host, and otherwise once."""
    series = [
        {"series": name.replace("{", f'{{instance="{host}",'), "values": values[not fires]}
        for name, values in HISTORIES[alert].items()
        for host in ("one", "two")
    ]
    count = 1 if "without (instance" in RULES[alert]["expr"] else 2
    firing = {
        "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)',
        "eval_time": "40m",
        "exp_samples": [{"labels": "{}", "value": count if fires else 0}],
    }
    return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}


def test_each_alert_fires_on_its_trouble_and_not_on_a_healthy_run(tmp_path):
    tests = [promtool_test(alert, fires) for alert in RULES for fires in (True, False)]
    file = tmp_path / "tests.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": tests}))

    subprocess.run(["promtool", "check", "rules", RULES_FILE], check=True)
    subprocess.run(["promtool", "test", "rules", file], check=True)


def test_each_alert_links_to_a_section_of_the_runbook():
    headings = re.findall(r"^## (.*)", (CHECKOUT / "docs/runbook.md").read_text(), re.MULTILINE)
    anchors = {heading.lower().replace(" ", "-") for heading in headings}

    linked = {
        rule["annotations"]["runbook_url"].split("/runbook.md#")[1] for rule in RULES.values()
    }

    assert anchors - linked == {"an-order-is-stuck"}
    assert linked <= anchors


@contextmanager
def prometheus(home, target):
    """Yields a function that calls its API."""
    address, log = f"{LOOPBACK}:{free_port()}", home / "log"
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(RULES_FILE)],
        "scrape_configs": [{"job_name": "lockstep", "static_configs": [{"targets": [target]}]}],
    }
    (home / "prometheus.yml").write_text(yaml.safe_dump(config))

    def call(path, **query):
        reply = web.request("GET", f"http://{address}/api/v1/{path}?{urlencode(query)}")
        assert reply.status == 200, reply.body
        return reply.json["data"]

    def scrapes():
        with suppress(ConnectionError, AssertionError):
            return bool(call("query", query="up == 1")["result"])

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            ["prometheus", *options, f"--web.listen-address={address}"], cwd=home, stderr=output
        )
    try:
        wait_until_serving(server, scrapes, log)
        yield call
    finally:
        kill_with_children(server)


@pytest.fixture
def demo():
    with open_shop(PREFIX) as shop:
        shop.database.execute("insert into shop.products values ('mug', 7.50, 1, 1)")
        yield shop


def test_the_dashboard_and_the_alerts_on_the_demo(demo, tmp_path):
    queries = [
        target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())
    ]
    queries = [
        each.replace("$job", "lockstep").replace("$__rate_interval", "1m") for each in queries
    ]
    with prometheus(tmp_path, demo.lockstep.admin_address) as call:
        assert break_an_order(demo, Provider(demo))

        def without_data():
            return [each for each in queries if not call("query", query=each)["result"]]

        def alerts():
            return {each["labels"]["alertname"]: each["state"] for each in call("alerts")["alerts"]}

        wait_for_value(without_data, [])
        wait_for_value(lambda: alerts().get("LockstepIncidents"), "firing")
        wait_for_value(lambda: alerts().get("LockstepFindings"), "pending")
        assert [name for name, state in alerts().items() if state == "firing"] == [
            "LockstepIncidents"
        ]
        assert {rule["health"] for rule in call("rules")["groups"][0]["rules"]} == {"ok"}
        assert call("label/job/values", **{"match[]": "lockstep_database_up"}) == ["lockstep"]

    exposed = demo.lockstep.get("/metrics").body.decode()
    expressions = " ".join(rule["expr"] for rule in RULES.values())
    for metric in re.findall(r"\b(?:lockstep|workflow)_\w+", expressions):
        assert f"# TYPE {metric.removesuffix('_bucket')} " in exposed
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1180, "height": 600})
        page.goto(PAGE.as_uri())
        page.screenshot(path=BUILD / "trace.png", full_page=True)
