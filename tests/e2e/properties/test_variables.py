"""Seeded random values keep their meaning from each engine to SQL, and from SQL to each engine.

Each direction is checked by itself, so that two faults cannot cancel out. LOCKSTEP_SEED picks
other values.
"""

import base64
import math
import os
import random
import struct
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from psycopg.types.json import Jsonb

from e2e.support.outbox import Outbox, on_both_dialects
from harness.models import UserTask

pytestmark = on_both_dialects

ROUNDS = 25
# Without NUL and surrogates, which PostgreSQL cannot store.
ALPHABETS = [(1, 0x1F), (0x20, 0x7F), (0x20, 0x7F), (0x80, 0xD7FF), (0xE000, 0x10FFFF)]
LOOKALIKES = ["", "null", "true", "1", "1e5", "{}", "[1]", "${a}", "=a", '"', "\\", "\\u0000"]


class Values(random.Random):
    def text(self):
        if self.random() < 0.3:
            return self.choice(LOOKALIKES)
        return "".join(chr(self.randint(*self.choice(ALPHABETS))) for _ in range(20))

    def whole(self, bits):
        limit = 2 ** self.choice([bits - 1, self.randrange(bits)])
        return self.choice([-limit, limit - 1, self.randrange(-limit, limit)])

    def double(self):
        (number,) = struct.unpack("d", self.randbytes(8))
        return number if math.isfinite(number) else self.double()

    def decimal(self):
        digits = self.randint(1, 30)
        return Decimal(f"{self.randrange(-(10**digits), 10**digits)}e-{self.randint(0, digits)}")

    def instant(self):
        zone = timezone(timedelta(minutes=15 * self.randint(-48, 56)))
        since = timedelta(milliseconds=self.randrange(-(2**41), 2**43))
        return (datetime(1970, 1, 1, tzinfo=UTC) + since).astimezone(zone)

    def document(self, depth=3):
        if depth == 0:
            fraction = self.uniform(-1e6, 1e6)
            return self.choice([None, True, False, self.text(), self.whole(64), fraction])
        items = [self.document(self.randrange(depth)) for _ in range(self.randint(0, 4))]
        return self.choice([items, {self.text(): item for item in items}])


def in_base64(data):
    return base64.b64encode(data).decode()


def as_it_is(value):
    return value


# For each SQL type: how to make a value, how an engine is given it, and how to read an engine's.
TYPES = {
    "text": (Values.text, as_it_is, as_it_is),
    "boolean": (lambda values: values.random() < 0.5, as_it_is, as_it_is),
    "smallint": (lambda values: values.whole(16), as_it_is, as_it_is),
    "integer": (lambda values: values.whole(32), as_it_is, as_it_is),
    "bigint": (lambda values: values.whole(64), as_it_is, as_it_is),
    "float8": (Values.double, as_it_is, float),
    "numeric": (Values.decimal, str, lambda number: Decimal(str(number))),
    "timestamptz": (Values.instant, datetime.isoformat, datetime.fromisoformat),
    "bytea": (lambda values: values.randbytes(values.randrange(200)), in_base64, base64.b64decode),
    "jsonb": (Values.document, as_it_is, as_it_is),
    "text[]": (lambda values: [values.text() for _ in range(3)], as_it_is, as_it_is),
    "bigint[]": (lambda values: [values.whole(64), None], as_it_is, as_it_is),
}
NAMES = {f"v{number}": sql_type for number, sql_type in enumerate(TYPES)}
COLUMNS = ", ".join(f"{name} {sql_type}" for name, sql_type in NAMES.items())


@pytest.fixture
def values():
    return Values(os.environ.get("LOCKSTEP_SEED", "1"))


@pytest.fixture
def rows(db, values):
    db.execute(f"create table samples (n integer, {COLUMNS})")
    return [
        {name: None if values.random() < 0.1 else TYPES[t][0](values) for name, t in NAMES.items()}
        for _ in range(ROUNDS)
    ]


def converted(row, step):
    return {
        name: None if row[name] is None else TYPES[sql_type][step](row[name])
        for name, sql_type in NAMES.items()
    }


def test_from_the_engine_to_sql(app, db, rows):
    work = app.serve(f"""
        create function keep(n integer, {COLUMNS}) returns void
        language sql as 'insert into samples values (n, {", ".join(NAMES)})'
    """)

    for n, row in enumerate(rows):
        work.start({"n": n, **converted(row, 1)})

    work.wait_until_finished(ROUNDS)
    kept = db.rows(f"select {', '.join(NAMES)} from samples order by n")
    assert [dict(zip(NAMES, row, strict=True)) for row in kept] == rows


def test_from_sql_to_the_engine(app, db, rows):
    for n, row in enumerate(rows):
        fields = [Jsonb(v) if NAMES[k] == "jsonb" and v is not None else v for k, v in row.items()]
        db.execute(f"insert into samples values (%s{', %s' * len(NAMES)})", n, *fields)
    work = app.serve("""
        create function sample(p_n integer) returns samples
        language sql as 'select * from samples where n = p_n'
    """)

    instances = [work.start({"n": n}) for n in range(ROUNDS)]

    work.wait_until_finished(ROUNDS)
    assert [converted(app.engine.variables(each), 2) for each in instances] == rows


def test_from_the_outbox_to_the_engine(app, deploy, order, values):
    variables = {f"v{n}": values.document(n % 4) for n in range(4 * ROUNDS)}
    app.lockstep.start()

    instance = Outbox(app.db).started(deploy(UserTask("review")), order, variables)

    arrived = app.engine.variables(instance)
    assert {name: arrived[name] for name in variables} == variables
