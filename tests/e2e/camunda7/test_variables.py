"""Camunda 7's typed variables, in both directions."""

import json
from datetime import UTC, datetime

from harness.camunda7 import Typed
from harness.proxy import rewrite

SHOW = """
    create function show(given jsonb, out seen jsonb)
    language sql as $$ select jsonb_build_array(given) $$
"""
SERIALIZED = {
    "objectTypeName": "java.util.ArrayList",
    "serializationDataFormat": "application/json",
}
FILE = {"filename": "invoice.txt", "mimeType": "text/plain", "encoding": "UTF-8"}


def test_each_type_arrives_in_its_documented_form_or_fails_its_own_task(app, engine, proxy):
    arrivals = [
        (Typed("Json", '{"a": [1, 2]}'), {"a": [1, 2]}),
        (Typed("Json", '"text"'), "text"),
        (Typed("Json", f"[{2**70 + 1}]"), [2**70 + 1]),
        (Typed("Xml", "<a b='1'>ü</a>"), "<a b='1'>ü</a>"),
        (Typed("Bytes", "AAH/"), "AAH/"),
        (Typed("File", "aGk=", FILE), FILE),
        (Typed("Null", None), None),
        (Typed("Integer", None), None),
        (Typed("Short", -7), -7),
        (Typed("Object", "[1, 2]", SERIALIZED), [1, 2]),
        (Typed("Long", 77), 77),
    ]
    work = app.add(SHOW)
    instances = [work.start({"given": given}) for given, _ in arrivals]
    broken = work.start({"given": Typed("Json", '{"cut off": ')})
    # The engine keeps a document that comes without a type in Java's own serialization.
    untyped = {"variables": {"given": {"value": {"a": 1}}}}
    java = engine.call("POST", f"/process-definition/key/{work.type}/start", untyped)["id"]
    proxy.on_reply(proxy.delivery, rewrite(b'"type":"Long"', b'"type":"Money"'), times=None)

    app.lockstep.start()

    assert [work.result(each)["seen"] for each in instances] == [[form] for _, form in arrivals]
    (java_object,) = work.result(java)["seen"]
    assert java_object["objectTypeName"] == "java.util.LinkedHashMap"
    assert java_object["serializationDataFormat"] == "application/x-java-serialized-object"
    assert java_object["value"].startswith("rO0")
    incident = work.wait_for_incident()
    assert incident.instance == broken
    assert "given" in incident.message


def test_typed_variables_bind_to_their_sql_types(app):
    work = app.serve("""
        create function describe(due timestamptz, content bytea, document xml, ratio float8,
                                 out description text)
        language sql as $$
            select concat_ws('|', extract(epoch from due), encode(content, 'hex'), document, ratio)
        $$
    """)
    variables = {
        "due": Typed("Date", "1970-01-01T05:30:01.250+0530"),
        "content": Typed("Bytes", "AAH/"),
        "document": Typed("Xml", "<a/>"),
        "ratio": Typed("Double", "Infinity"),
    }

    assert work.run(variables)["description"] == "1.250000|0001ff|<a/>|Infinity"


def test_a_date_reaches_json_as_rfc_3339(app):
    (seen,) = app.serve(SHOW).run({"given": Typed("Date", "2024-03-01T02:00:00.005+0200")})["seen"]

    assert datetime.fromisoformat(seen) == datetime(2024, 3, 1, 0, 0, 0, 5000, UTC)
    assert seen.endswith("Z") or seen[-3] == ":"


RESULTS = [
    ("smallint", "7", "Short", 7),
    ("integer", "7", "Integer", 7),
    ("bigint", "7", "Long", 7),
    ("real", "0.5", "Double", 0.5),
    ("float8", "2", "Double", 2.0),
    ("float8", "'-Infinity'", "Double", "-Infinity"),
    ("boolean", "true", "Boolean", True),
    ("text", "'7'", "String", "7"),
    ("uuid", f"'{'0' * 32}'", "String", "00000000-0000-0000-0000-000000000000"),
    ("date", "'2024-03-01'", "String", "2024-03-01"),
    ("bytea", r"'\x0001ff'", "Bytes", "AAH/"),
    ("bytea", "repeat('a', 300)", "Bytes", "YWFh" * 100),
    ("xml", "'<a/>'", "Xml", "<a/>"),
    ("json", """'{"a": 1}'""", "Json", {"a": 1}),
    ("jsonb", """'"text"'""", "Json", "text"),
    ("int[]", "array[1, null]", "Json", [1, None]),
    ("order_line", "row('a', 2)", "Json", {"sku": "a", "amount": 2}),
    ("quantity", "3", "Integer", 3),
    ("numeric", "42", "Integer", 42),
    ("numeric", "5000000000", "Long", 5000000000),
    ("numeric", "19.90", "Double", 19.9),
    ("numeric", "0.1000000000000000000001", "String", "0.1000000000000000000001"),
    ("integer", "null", "Null", None),
]


def types_and_values(engine, instance):
    values = engine.variables(instance)
    return {
        name: (typed.type, values[name]) for name, typed in engine.typed_variables(instance).items()
    }


def test_results_are_typed_from_their_sql_types(app, engine):
    arguments = ", ".join(f"out v{n} {row[0]}" for n, row in enumerate(RESULTS))
    values = ", ".join(f"({value})::{sql_type}" for sql_type, value, *_ in RESULTS)
    work = app.serve(f"""
        create type order_line as (sku text, amount int);
        create domain quantity as integer;
        create function results({arguments}) language sql as $$ select {values} $$
    """)
    instance = work.start()
    work.result(instance)

    assert types_and_values(engine, instance) == {f"v{n}": row[2:] for n, row in enumerate(RESULTS)}


def test_the_keys_of_a_document_are_typed_from_their_values(app, engine):
    expected = {
        "small": ("Integer", 1),
        "large": ("Long", 2**53 + 1),
        "fraction": ("Double", 0.25),
        "text": ("String", "1"),
        "flag": ("Boolean", False),
        "nothing": ("Null", None),
        "list": ("Json", [2**70]),
    }
    document = {name: value for name, (_, value) in expected.items()} | {"huge": 2**70}
    work = app.serve(f"create function f() returns jsonb return '{json.dumps(document)}'::jsonb")
    instance = work.start()
    work.result(instance)

    assert types_and_values(engine, instance) == expected | {"huge": ("String", str(2**70))}


def test_an_instant_is_a_date(app, engine):
    work = app.serve("create function f(out moment timestamptz) language sql as 'select now()'")
    instance = work.start()
    work.result(instance)

    assert engine.typed_variables(instance)["moment"].type == "Date"
