"""Both directions are held to the vendor's schemas, and a breach fails the test."""

import pytest

from camunda8 import Client, StandIn, operations, schemas
from camunda8.steps import answer, launch, refusal, take
from harness import web

POLL = {"type": "work", "timeout": 1000, "maxJobsToActivate": 1, "requestTimeout": -1}
DENIAL = {"type": "userTask", "denied": True}


@pytest.mark.parametrize(
    ("path", "good", "change"),
    [
        ("/jobs/activation", POLL, {"withLease": True}),
        ("/jobs/activation", POLL, {"timeout": "1000"}),
        ("/jobs/activation", POLL, {"timeout": 1000.0}),
        ("/jobs/activation", POLL, {"timeout": None}),
        ("/jobs/activation", POLL, {"maxJobsToActivate": 2**31}),
        ("/jobs/1/failure", {"retries": 1}, {"retryBackoff": 5}),
        ("/jobs/1/completion", {"result": DENIAL}, {"result": DENIAL | {"reason": "no"}}),
        ("/jobs/1/completion", {}, {"variables": {"total": float("nan")}}),
        ("/process-instances", {"processDefinitionKey": "1"}, {"processDefinitionKey": 1}),
        ("/process-instances", {"processDefinitionId": "é-1"}, {"processDefinitionId": "1é"}),
        ("/jobs/search", {"filter": {"type": {"$in": []}}}, {"filter": {"type": {"$inn": []}}}),
        ("/user-tasks/search", {}, {"filter": {"processInstanceKey": {"$in": ["1"]}}}),
    ],
)
def test_a_bad_request_is_refused_and_recorded(stand_in, client, path, good, change):
    assert refusal(client.call, "POST", path, good) in (None, 404)
    assert not stand_in.violations

    assert refusal(client.call, "POST", path, good | change) == 400
    assert path in stand_in.violations.pop()


def test_text_cut_inside_a_character_is_refused(stand_in):
    body, headers = b'{"errorMessage": "\xc3"}', {"content-type": "application/json"}
    assert web.request("POST", f"{stand_in.url}/jobs/1/failure", body, headers).status == 400
    assert "not JSON" in stand_in.violations.pop()


@pytest.mark.parametrize(
    "change", [{"jobKey": 1}, {"retries": "3"}, {"deadline": 1.0}, {"kind": "?"}, {"extra": 1}]
)
def test_a_bad_reply_is_recorded(stand_in, client, monkeypatch, change):
    launch(client)
    job = take(client)
    activation, _ = operations.find("POST", "/v2/jobs/activation")
    monkeypatch.setattr(activation, "perform", lambda *_: {"jobs": [job | change]})

    take(client)

    assert "ActivateJobsResponse" in stand_in.violations.pop()


def test_a_reply_needs_even_its_empty_fields():
    page = {"totalItems": 0, "hasMoreTotalItems": False, "startCursor": None}
    assert "endCursor" in schemas.complaint("SearchJobsResponse", {"items": [], "page": page})


def test_a_violation_fails_the_test_even_if_the_client_ignores_it():
    with pytest.raises(AssertionError, match="no endpoint"), StandIn() as stand_in:
        web.request("GET", f"{stand_in.url}/clock")


@pytest.mark.parametrize(
    "element",
    ['<inclusiveGateway id="g"/>', '<endEvent id="e"><terminateEventDefinition/></endEvent>'],
)
def test_a_model_that_would_not_run_faithfully_is_refused(stand_in, client, element):
    model = f"""<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">
        <process id="p" isExecutable="true"><startEvent id="s"/>{element}</process></definitions>"""
    assert refusal(client.deploy_file, "p.bpmn", model.encode()) == 501
    assert "does not implement" in stand_in.violations.pop()


def test_as_8_8_it_omits_and_refuses_what_is_new():
    with StandIn("8.8.3") as stand_in:
        client = Client(stand_in.url)
        assert client.call("GET", "/topology")["gatewayVersion"] == "8.8.3"
        instance = launch(client, businessId=None)
        job = take(client)
        assert not job.keys() & {"rootProcessInstanceKey", "userTask"}
        assert job["variables"] == {"businessId": None}
        answer(client, job)
        assert client.finished(instance)
        assert not client.incidents("one")

        assert refusal(client.start, "one", business_key="A") == 400
        assert refusal(client.activate, "work", tenantFilter="PROVIDED") == 400
        assert len(stand_in.violations) == 2
        stand_in.violations.clear()


def test_as_8_7_it_only_tells_its_version():
    with StandIn("8.7.9") as stand_in:
        client = Client(stand_in.url)
        assert client.call("GET", "/topology")["gatewayVersion"] == "8.7.9"
        assert refusal(client.activate, "work") == 501
        assert "before 8.8" in stand_in.violations.pop()
