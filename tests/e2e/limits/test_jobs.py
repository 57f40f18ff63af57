"""A job just within a limit is done; one far beyond it is an incident, and holds up no other."""

import pytest

from e2e.support.application import function, returning
from e2e.support.connectors import Service, completed
from e2e.support.outbox import on_both_dialects
from harness.proxy import answer, hold, rewrite
from harness.waiting import holds_for, wait_for_value
from harness.web import Reply

MIB = 2**20
MARK = 4242424242
MEASURE = """
    create function measure(given jsonb, out size integer) return length(given::text)
"""


def nested(depth):
    return b"[" * depth + b"]" * depth


def start_swollen(app, work, *documents):
    """An instance for each. The proxy puts the document in, since an engine would not store it."""
    for mark, document in enumerate(documents, MARK):
        app.proxy.on_reply(app.proxy.fetch, rewrite(b"[%d]" % mark, document), times=None)
    return [work.start({"given": [mark]}) for mark in range(MARK, MARK + len(documents))]


def incident_of(work, instance):
    incident = work.wait_for_incident()
    assert incident.instance == instance
    return incident.message


@pytest.mark.parametrize(
    ("dialect", "size"), [("camunda8", 16 * MIB + 1), ("camunda7", 80 * MIB)], ids=["over", "far"]
)
def test_the_size_of_a_jobs_variables(app, size):
    work = app.add(MEASURE)
    large, small = start_swollen(app, work, b"[1%s]" % (b"0" * size), b"[1]")

    app.lockstep.start()

    assert "16 MiB" in incident_of(work, large)
    assert work.result(small)["size"] == 3


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_the_largest_variables_arrive_whole(app):
    work = app.add(MEASURE)
    (instance,) = start_swollen(app, work, b'"%s"' % (b"x" * (16 * MIB - 100)))

    app.lockstep.start()

    assert work.result(instance)["size"] == 16 * MIB - 98


@on_both_dialects
def test_the_depth_of_a_jobs_variables(app):
    work = app.add(MEASURE)
    too_deep, deep = start_swollen(app, work, nested(100_000), nested(1000))

    app.lockstep.start()

    assert "given" in incident_of(work, too_deep)
    assert work.result(deep)["size"] == 2000


@on_both_dialects
@pytest.mark.parametrize(
    ("result", "limit"),
    [
        pytest.param("to_jsonb(array[repeat('x', n * 10000)])", "16 MiB", id="size"),
        pytest.param("(repeat('[', n) || repeat(']', n))::jsonb", "1024 deep", id="depth"),
    ],
)
def test_a_result_beyond_a_limit(app, result, limit):
    work = app.serve(f"create function grow(n integer, out grown jsonb) return {result}")

    beyond, within = work.start({"n": 4000}), work.start({"n": 20})

    assert limit in incident_of(work, beyond)
    assert work.result(within)["grown"]


@pytest.mark.bulky
def test_the_largest_result_leaves_whole(app, proxy):
    proxy.on_request(proxy.complete, answer(204), times=None)  # The shared engine would keep it.
    work = app.serve(
        "create function grow(n integer, out grown jsonb) return to_jsonb(array[repeat('x', n)])"
    )
    most = 16 * MIB - len('{"grown": [""]}')

    beyond, _ = work.start({"n": most + 1}), work.start({"n": most})

    assert "16 MiB" in incident_of(work, beyond)
    (completion,) = proxy.wait_for(proxy.complete)
    assert completion.request.json["variables"]["grown"]["value"] == f'["{"x" * most}"]'


@pytest.mark.parametrize("dialect", ["camunda8"])
@pytest.mark.bulky
def test_the_bytes_of_jobs_whose_outcomes_the_engine_has_yet_to_answer(app, proxy):
    work = app.add(MEASURE)
    start_swollen(app, work, *[b'"%s"' % (b"x" * 4 * MIB)] * 22)

    with proxy.on_request(proxy.complete, hold, times=None):
        app.lockstep.start()
        proxy.wait_for(proxy.complete, 16)
        assert holds_for(0.5, lambda: work.status()["held"] <= 16 + 2)

    work.wait_until_finished(22)


@on_both_dialects
def test_the_deadline_of_a_deferral(app, db, proxy):
    work = app.serve(returning("lockstep.defer(days * interval '1d')", arguments="days integer"))

    beyond, within = work.start({"days": 367}), work.start({"days": 366})

    assert "year" in incident_of(work, beyond) + db.value(
        "select message from lockstep.job_failures"
    )
    wait_for_value(
        lambda: [each.status // 100 for each in proxy.seen(proxy.renew) if each.ended], [2]
    )
    assert db.rows("select instance_id, status from lockstep.deferred_jobs") == [
        (within, "waiting")
    ]


def test_the_length_of_a_variables_name_on_camunda7(app):
    work = app.serve(
        "create function named(n integer) returns jsonb"
        " return jsonb_build_object(repeat('é', n), 1)"
    )

    beyond, within = work.start({"n": 100_000}), work.start({"n": 255})

    assert "255 characters" in incident_of(work, beyond)
    assert work.result(within)["é" * 255] == 1


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_the_size_of_a_services_result(app):
    def padded(job):
        size = job["variables"]["size"]
        if size > 16 * MIB:
            return Reply(b" " * size)
        return completed(job, done=True) | {"padding": "x" * size}

    with Service() as service:
        service.script(padded)
        work = app.serve(None, http=service.url, variables="size", retries=1)

        beyond, within = work.start({"size": 200 * MIB}), work.start({"size": 16 * MIB - 200})

        assert "16 MiB" in incident_of(work, beyond)
        assert work.result(within)["done"]


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_a_program_whose_line_never_ends(app):
    work = app.serve(None, exec="sh -c 'read job; yes | tr -d \"\\n\"'", retries=1)

    assert "16 MiB" in incident_of(work, work.start())


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_the_length_of_a_business_id_and_of_a_value_in_a_log_line(app, lockstep):
    work = app.serve(function(""), business_id="order")

    for order in ("🙂" * 128, "🙂" * 255):
        work.run({"order": order})
    assert "255 characters" in incident_of(work, work.start({"order": "x" * MIB}))

    lockstep.stop()
    whole, cut = (event["business_id"] for event in lockstep.events("job_committed"))
    assert (whole, cut) == ("🙂" * 128, "🙂" * 127 + "...")


@pytest.mark.parametrize("dialect", ["camunda8"])
def test_the_length_of_a_stored_error_text(app, db):
    work = app.serve(function("raise '%', repeat('x', n);", arguments="n integer"), retries=1)

    whole, over, far = (work.start({"n": n}) for n in (8000, 8001, 20 * MIB))

    cut = "x" * 7997 + "..."
    stored = "select instance_id, message from lockstep.job_failures"
    wait_for_value(lambda: dict(db.rows(stored)), {whole: "x" * 8000, over: cut, far: cut})


@on_both_dialects
def test_a_whole_number_with_a_point_fits_an_array_of_integers(app):
    work = app.serve("create function total(parts integer[], out n integer) return parts[1]")

    fraction, whole = work.start({"parts": [1.5]}), work.start({"parts": [7.0, 2]})

    assert work.result(whole)["n"] == 7
    assert "22P02" in incident_of(work, fraction)


@on_both_dialects
def test_a_whole_number_with_a_point_fits_the_integers_of_a_composite(app):
    work = app.serve("""
        create domain quantity as smallint check (value > 0);
        create type item as (count quantity, price numeric, note text, sizes bigint[]);
        create type basket as (id integer, lines item[]);
        create function spell(basket basket, out spelled text) return basket::text
    """)
    line = {"count": 2.0, "price": 3.0, "note": "4.0, 5.0]", "sizes": [[6.0, None]], "spare": 1.0}

    fraction = work.start({"basket": {"id": 7.0, "lines": [{"count": 1.05}]}})
    whole = work.start({"basket": {"id": 70.0, "lines": [line, None]}})

    expected = "select row(70, array[row(2, 3.0, '4.0, 5.0]', '{{6,NULL}}')::item, null])::text"
    assert work.result(whole)["spelled"] == app.db.value(expected)
    assert "22P02" in incident_of(work, fraction)
