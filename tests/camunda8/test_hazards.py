"""The documented behaviour that can hurt a client."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from camunda8 import Client, Problem, StandIn
from camunda8.steps import ONE_TASK, answer, launch, refusal, take, update
from harness.waiting import holds_for, wait_for_value, wait_until

LONG = 600_000


def test_a_lock_runs_out_and_the_late_completion_wins(client):
    instance = launch(client)
    first = take(client, timeout=1, worker="slow")
    second = take(client, requestTimeout=LONG, worker="other")
    assert (second["jobKey"], second["retries"]) == (first["jobKey"], 3)

    assert answer(client, first, variables={"by": "slow"}) is None
    assert answer(client, second, variables={"by": "other"}) == 404
    assert client.variables(instance) == {"by": "slow"}


def test_a_lock_can_be_changed_only_while_it_is_held(client):
    launch(client)
    job = take(client)
    assert update(client, job, timeout=0) is None
    assert update(client, job, timeout=LONG) == 409


def test_a_renewed_lock_outlasts_its_first_deadline(client):
    launch(client)
    wait_until(
        lambda: update(client, take(client, timeout=200), timeout=LONG) is None, "a timely renewal"
    )
    assert client.activate("work", requestTimeout=400) == []


def test_a_job_in_backoff_is_neither_offered_nor_answerable(client):
    launch(client)
    job = take(client)
    answer(client, job, "failure", retries=2, retryBackOff=1)
    assert take(client, requestTimeout=LONG)["retries"] == 2

    answer(client, job, "failure", retries=1, retryBackOff=LONG)
    assert client.activate("work") == []
    assert answer(client, job) == 409


def test_a_failure_without_retries_is_an_incident_until_it_gets_some(client):
    launch(client)
    job = take(client)
    answer(client, job, "failure", errorMessage="broken")
    (incident,) = client.search("incidents")
    assert client.job_retries(job["jobKey"]) == 0
    assert answer(client, job) == 409
    assert refusal(client.call, "POST", f"/incidents/{incident['incidentKey']}/resolution") == 409

    client.set_retries(job["jobKey"], 1)

    assert take(client)["jobKey"] == job["jobKey"]
    assert client.incidents("one") == []


def test_a_cancelled_job_is_gone_and_only_search_says_why(client):
    instance = launch(client)
    job = take(client)
    client.cancel(instance)

    with pytest.raises(Problem) as refused:
        client.call("POST", f"/jobs/{job['jobKey']}/completion")

    assert refused.value.reply.headers["content-type"] == "application/problem+json"
    assert (refused.value.status, refused.value.reply.json["title"]) == (404, "NOT_FOUND")
    assert client.count("jobs", jobKey=job["jobKey"], state="CANCELED") == 1
    assert not client.finished(instance)


def test_a_long_poll_ends_with_the_first_job(stand_in, client):
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(take, client, requestTimeout=LONG)
        wait_for_value(lambda: stand_in.open_polls("work"), 1)
        instance = launch(client)
        assert poll.result()["processInstanceKey"] == instance


def test_an_abandoned_poll_still_takes_a_job(stand_in, client):
    poll = {"type": "work", "timeout": LONG, "maxJobsToActivate": 1, "requestTimeout": LONG}
    connection = http.client.HTTPConnection("127.0.0.1", stand_in.port)
    headers = {"content-type": "application/json"}
    connection.request("POST", "/v2/jobs/activation", json.dumps(poll), headers)
    connection.close()
    wait_for_value(lambda: stand_in.open_polls("work"), 1)

    launch(client)

    wait_for_value(lambda: stand_in.open_polls("work"), 0)
    assert client.activate("work") == []
    assert client.count("jobs", state="CREATED") == 1


def test_keys_do_not_survive_a_double_and_repeat_in_a_new_cluster(client):
    key = launch(client)
    assert int(float(key)) != int(key)
    with StandIn() as rebuilt:
        assert launch(Client(rebuilt.url)) == key


def test_an_empty_list_of_variables_fetches_them_all(client):
    launch(client, a=1, b=2)
    assert take(client, fetchVariable=["a", "c"], timeout=1)["variables"] == {"a": 1}
    assert take(client, fetchVariable=[], requestTimeout=LONG)["variables"] == {"a": 1, "b": 2}


def test_a_request_over_four_megabytes_is_refused(client):
    instance = launch(client)
    job = take(client)
    assert answer(client, job, variables={"text": "x" * 5_000_000}) == 413
    assert answer(client, job, variables={"text": "x" * 1_000_000}) is None

    assert client.call("POST", "/variables/search")["items"][0]["isTruncated"]
    assert len(client.variables(instance)["text"]) == 1_000_000


def test_search_lags_and_the_client_waits_it_out(stand_in, client):
    stand_in.set_search_lag(600)
    instance = launch(client)
    answer(client, take(client))
    assert client.call("POST", "/process-instances/search")["items"] == []

    with ThreadPoolExecutor() as pool:
        finished = pool.submit(client.finished, instance)
        assert holds_for(0.2, lambda: not finished.done())
        stand_in.set_search_lag(0)
        assert finished.result()


def test_a_poll_sees_only_the_tenants_that_it_names(client):
    client.deploy(ONE_TASK, "acme")
    assert refusal(client.start, "one") == 404
    client.start("one", tenant="acme")
    assert client.activate("work") == []
    assert refusal(client.activate, "work", tenantIds=["other"]) == 403
    assert take(client, tenantIds=["acme"])["tenantId"] == "acme"


def test_a_message_with_no_time_to_live_reaches_only_who_waits(client):
    client.publish("paid", "A", messageId="1")
    instance = launch(client, "payment", orderId="A")
    assert not client.finished(instance)

    client.publish("paid", "A", messageId="1", variables={"amount": 5})

    assert client.finished(instance)
    assert client.variables(instance)["amount"] == 5


def test_buffered_messages_correlate_oldest_first_and_once_per_process(client):
    for amount in (1, 2):
        client.publish("paid", "A", timeToLive=LONG, variables={"amount": amount})
    instances = [launch(client, "payment", orderId="A") for _ in range(3)]
    assert [client.variables(instance).get("amount") for instance in instances] == [1, 2, None]


def test_a_message_id_is_remembered_only_while_it_is_buffered(client):
    client.publish("paid", "A", messageId="1", timeToLive=LONG)
    assert refusal(client.publish, "paid", "A", messageId="1") == 409

    client.publish("paid", "B", messageId="1", timeToLive=50)
    wait_for_value(lambda: refusal(client.publish, "paid", "B", messageId="1"), None)
    assert not client.finished(launch(client, "payment", orderId="B"))
