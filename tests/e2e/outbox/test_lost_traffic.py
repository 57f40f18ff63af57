"""Requests and replies that are refused, lost or late double no instance and no message."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest

from camunda8 import StandIn
from e2e.support.outbox import on_both_dialects
from harness import web
from harness.models import Fork, Loop, Receive, Task, UserTask
from harness.processes import LOOPBACK, free_port
from harness.proxy import answer, drop, hold
from harness.waiting import holds_for, wait_for_value, wait_until

OPEN = UserTask("open")
NOTED = UserTask("noted")
# A claim is taken over after twice the timeout and the settle time.
IMPATIENT = {"engine": {"timeout": "2s", "settle": "2s"}}
EXHAUSTED = {"title": "INTERNAL", "status": 500, "detail": "RESOURCE_EXHAUSTED: too many requests"}

lose_either = pytest.mark.parametrize("lost", ["request", "reply"])


@pytest.fixture
def lose(proxy, lost):
    return lambda matcher: getattr(proxy, f"on_{lost}")(matcher, drop)


@pytest.fixture(params=["boundary", "event subprocess", "loop"])
def listener(request, deploy, launch, paid):
    """An instance that takes any number of messages, and opens a task for each."""
    if request.param == "boundary":
        return launch(deploy(UserTask("open", {paid: [NOTED]})))
    if request.param == "event subprocess":
        return launch(deploy(OPEN, on_message={paid: [NOTED]}))
    return launch(deploy(Loop("again", [Receive(paid), Fork([NOTED])])))


@pytest.fixture
def noted(engine, listener):
    return lambda: engine.user_tasks(listener).count("noted")


@on_both_dialects
@lose_either
@pytest.mark.parametrize("by_message", [False, True], ids=["by key", "by message"])
@pytest.mark.parametrize("steps", [[OPEN], []], ids=["running", "ended"])
def test_a_lost_start_makes_one_instance(
    app, db, deploy, engine, lockstep, lose, order, outbox, proxy, by_message, steps
):
    message = app.name("placed") if by_message else None
    process = deploy(*steps, start_message=message)
    lockstep.start()
    # libcurl repeats a request by itself only on a connection that it has used before.
    outbox.started(deploy(name="warm-up"), f"{order}-2")
    rule = lose(lambda exchange: proxy.start(exchange) or proxy.message(exchange))

    event = outbox.wait_for(outbox.start_process(process, order, message=message), "delivered")

    (instance,) = engine.instances(process)
    assert (len(rule.hits), event["attempts"]) == (1, 0)
    linked = "select instance_id from lockstep.instances where process = %s"
    assert db.column(linked, process) == [instance.id]


@on_both_dialects
@pytest.mark.parametrize("earlier", ["ours", "another's"])
def test_an_earlier_instance_of_the_business_id_is_not_taken_for_a_lost_start(
    deploy, engine, launch, lockstep, order, outbox, proxy, earlier
):
    process = deploy()
    lockstep.start()
    first = outbox.started(process, order) if earlier == "ours" else launch(process)
    proxy.on_request(proxy.start, drop)

    assert outbox.started(process, order) != first

    assert len(engine.instances(process)) == 2


def test_without_history_a_lost_start_is_left_to_the_operator(
    deploy, engine, launch, lockstep, order, outbox, proxy
):
    launch(deploy(OPEN, name="other"))
    process = deploy()
    proxy.on_request(lambda exchange: "/history/" in exchange.path, answer(200, []), times=None)
    proxy.on_reply(proxy.start, drop)
    lockstep.start()

    event = outbox.start_process(process, order)

    lockstep.wait_for_event("event_unknown")
    wait_until(lambda: "history" in outbox.event(event)["detail"], "the reason")
    assert (outbox.status(event), len(engine.instances(process))) == ("unknown", 1)


@on_both_dialects
@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_gateways_error_after_the_start_is_no_proof_of_failure(
    deploy, engine, lockstep, order, outbox, proxy, status
):
    process = deploy(OPEN)
    proxy.on_reply(proxy.start, answer(status, html="<h1>upstream</h1>"))
    lockstep.start()

    instance = outbox.started(process, order)

    assert [each.id for each in engine.instances(process)] == [instance]


@on_both_dialects
@pytest.mark.parametrize("fault", [drop, answer(503, html="upstream reset")], ids=["drop", "503"])
def test_a_start_is_unknown_and_not_repeated_within_the_settle_time(
    deploy, lockstep, order, outbox, proxy, fault
):
    lockstep.configure({"engine": {"settle": "10m"}})
    proxy.on_request(proxy.start, fault)
    lockstep.start()
    event = outbox.start_process(deploy(OPEN), order)
    outbox.wait_for(event, "unknown")
    follower = outbox.start_process(deploy(OPEN, name="other"), order)

    assert holds_for(1, lambda: len(proxy.seen(proxy.start)) == 1)

    assert (outbox.status(event), outbox.status(follower)) == ("unknown", "pending")


@on_both_dialects
@pytest.mark.slow
def test_a_start_that_arrives_after_its_timeout_is_found(
    deploy, engine, lockstep, order, outbox, proxy
):
    lockstep.configure({"engine": {"timeout": "2s", "settle": "5s"}})
    process = deploy(OPEN)
    lockstep.start()

    with proxy.on_request(proxy.start, hold):
        event = outbox.start_process(process, order)
        outbox.wait_for(event, "unknown")

    outbox.wait_for(event, "delivered")
    assert len(engine.instances(process)) == len(proxy.seen(proxy.start)) == 1


@on_both_dialects
@pytest.mark.slow
def test_another_host_finds_the_start_of_one_that_died(
    app, deploy, engine, lockstep, order, outbox, proxy
):
    lockstep.configure(IMPATIENT)
    process = deploy(OPEN)
    lockstep.start()
    with proxy.on_reply(proxy.start, hold) as rule:
        event = outbox.start_process(process, order)
        wait_until(lambda: rule.hits, "the engine's reply")
        lockstep.kill()

    app.second_host().start()

    instance = outbox.wait_for(event, "delivered")["instance_id"]
    assert [each.id for each in engine.instances(process)] == [instance]


@on_both_dialects
def test_a_stop_waits_for_the_reply_to_a_start(deploy, lockstep, order, outbox, proxy):
    lockstep.start()
    with proxy.on_request(proxy.start, hold):
        event = outbox.start_process(deploy(OPEN), order)
        proxy.wait_for(proxy.start)
        lockstep.process.terminate()
        assert holds_for(0.5, lambda: lockstep.running)

    assert lockstep.wait() == 0
    assert outbox.status(event) == "delivered"


@on_both_dialects
@lose_either
def test_a_lost_message_arrives_once(lockstep, lose, noted, order, outbox, paid, proxy, sent):
    rule = lose(proxy.message)
    lockstep.start()

    for _ in range(2):
        outbox.send_message(paid, order, {"again": True})

    outbox.wait_for_all(**{sent: 2})
    assert (len(rule.hits), noted()) == (1, 2)


@on_both_dialects
def test_a_gateways_503_after_the_message_doubles_nothing(
    lockstep, noted, order, outbox, paid, proxy, sent
):
    rule = proxy.on_reply(proxy.message, answer(503, html="upstream reset"))
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order, {"again": True}), sent)

    assert (len(rule.hits), noted()) == (1, 1)


@on_both_dialects
@pytest.mark.slow
def test_a_message_that_arrives_after_its_resend_and_its_successor_does_nothing(
    lockstep, noted, order, outbox, paid, proxy, sent
):
    lockstep.configure(IMPATIENT)
    lockstep.start()

    with proxy.on_request(proxy.message, hold) as rule:
        for _ in range(2):
            outbox.send_message(paid, order, {"again": True})
        outbox.wait_for_all(**{sent: 2})
        assert noted() == 2

    (straggler,) = rule.hits
    wait_until(lambda: straggler.reply, "the engine to answer the first request")
    assert noted() == 2


@pytest.mark.slow
def test_a_message_that_races_with_its_resend_arrives_once(
    engine, lockstep, noted, order, outbox, paid, proxy
):
    withheld, copies = {}, []

    def race(exchange):
        """Withholds each message's first request, and lets it go together with the second."""
        n = exchange.request.json["variables"]["n"]["value"]
        if n not in withheld:
            withheld[n] = exchange.request
            drop(exchange)
        elif first := withheld[n]:
            withheld[n] = None
            url = urljoin(engine.url, exchange.path)
            copies.append(pool.submit(web.request, "POST", url, first.body, first.headers))

    for n in range(15):
        outbox.send_message(paid, order, {"again": True, "n": n})
    with ThreadPoolExecutor() as pool, proxy.on_request(proxy.message, race, times=None):
        lockstep.start()
        outbox.wait_for_all(delivered=15, timeout=150)

    assert len([copy.result() for copy in copies]) == noted() == 15


@on_both_dialects
def test_a_lost_reply_does_not_pass_a_message_on_to_the_next_instance(
    deploy, engine, launch, lockstep, order, outbox, paid, proxy, sent
):
    processes = [deploy(Receive(paid), name=name) for name in ("billing", "shipping")]
    for process in processes * 2:
        launch(process)
    proxy.on_reply(proxy.message, drop, times=2)
    lockstep.start()

    outbox.wait_for(outbox.send_message(paid, order), sent)

    assert [engine.count_finished(process) for process in processes] == [1, 1]


@pytest.mark.parametrize(
    ("dialect", "pushback"),
    [
        *itertools.product(["camunda7", "camunda8"], [429, 503]),
        ("camunda8", 500),
    ],
)
def test_backpressure_spends_nothing(
    app, engine, lockstep, order, outbox, paid, proxy, sent, pushback
):
    # Only where a gateway may be speaking, a start waits for the settle time.
    settle = "200ms" if (engine.dialect, pushback) == ("camunda7", 503) else "10m"
    lockstep.configure({"outbox": {"retries": 1}, "engine": {"settle": settle}})
    work = app.add(retries=1, model=lambda job: [Receive(paid), Task(job)])
    problem = EXHAUSTED | {"status": pushback, "title": "RESOURCE_EXHAUSTED"}
    refusal = answer(pushback, EXHAUSTED if pushback == 500 else problem)
    starts, *others = (
        proxy.on_request(matcher, refusal, times=times)
        for matcher, times in (
            (proxy.start, 6),
            (proxy.message, 2),
            (proxy.fetch, 2),
            (proxy.complete, 2),
        )
    )
    start = outbox.start_process(work.type, order, {"key": order})
    message = outbox.send_message(paid, order)

    lockstep.start()

    work.assert_done_once(1)
    assert outbox.wait_for(start, "delivered")["attempts"] == 0
    assert outbox.wait_for(message, sent)["attempts"] == 0
    assert (len(engine.instances(work.type)), app.attempts()) == (1, 1)
    assert [len(rule.hits) for rule in others] == [2, 2, 2]
    assert starts.hits[5].started - starts.hits[0].started > 0.3


def test_an_unreachable_engine_holds_back_only_its_own_events(catch_up, lockstep, order, outbox):
    port = free_port()
    url = f"http://{LOOPBACK}:{port}/v2"
    lockstep.configure({"outbox": {"retries": 1}, "engine other": {"type": "camunda8", "url": url}})
    lockstep.start()
    event = outbox.send_message("paid", order, engine="other")
    wait_for_value(lambda: lockstep.status()["engines"]["other"]["state"], "away")
    catch_up()

    with StandIn(port=port):
        assert outbox.wait_for(event, "accepted")["attempts"] == 0
