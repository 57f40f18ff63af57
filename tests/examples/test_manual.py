"""The manual's samples of SQL and of the config, as they stand."""

import re

import pytest

from examples.shop import PREFIX
from harness import CHECKOUT
from harness.lockstep import Lockstep
from harness.processes import LOOPBACK

# What every sample takes for granted. Nothing connects to these or listens there.
GIVEN = {
    "database": {"conninfo": "dbname=shop"},
    "engine": {"type": "camunda7", "url": f"http://{LOOPBACK}:8080/engine-rest"},
    "inbox": {"listen": f"{LOOPBACK}:8470"},
}
# The application's part, where a sample has a psql variable.
VALUES = {
    ":job_id": "'job-1'",
    ":idempotency_key": "'key-1'",
    ":business_id": "'1001'",
    ":result": "'{}'",
}


def samples(language, *patterns):
    return [
        pytest.param(text, id=f"{page.parent.name}/{page.name}:{number}")
        for pattern in patterns
        for page in sorted(CHECKOUT.glob(pattern))
        for number, text in enumerate(
            re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
        )
        if not text.startswith("# systemctl")
    ]


@pytest.mark.parametrize("text", samples("ini", "README.md", "docs/*.md", "contrib/**/README.md"))
def test_a_sample_of_the_config_is_valid(text):
    with Lockstep(PREFIX, GIVEN) as lockstep:
        (lockstep.home / "conf.d").mkdir()
        (lockstep.home / "conf.d/sample.conf").write_text(text)
        for name in re.findall(r"_file = (.*)", text):
            (lockstep.home / name).write_text("whsec_c2VjcmV0")

        sections = lockstep.ctl_json("config")

    assert set(re.findall(r"(?m)^\[(.*)\]", text)) <= set(sections)


@pytest.fixture
def transaction(shop):
    with shop.connect() as connection:
        connection.execute("begin")
        yield connection
        connection.execute("rollback")


# The README's own SQL is run by tests/system.
@pytest.mark.parametrize("text", samples("sql", "docs/*.md"))
def test_a_sample_of_sql_runs_on_the_shop(text, transaction):
    for name, value in VALUES.items():
        text = text.replace(name, value)

    transaction.execute(text.replace("commit;", ""))


def test_the_sample_handler_takes_stock_while_there_is_some(transaction):
    (sample,) = samples("sql", "docs/handlers.md")
    transaction.execute(*sample.values)

    take = "select error_code from shop.take_stock('mug', 6)"
    assert transaction.execute(take).fetchall() == [(None,)]
    assert transaction.execute(take).fetchall() == [("OUT_OF_STOCK",)]


def test_the_tests_beside_each_promise_exist():
    rows = re.findall(r"(?m)^\| \*\*.*?\|(.*?)\|", (CHECKOUT / "docs/guarantees.md").read_text())

    assert len(rows) == 10
    for row in rows:
        paths = re.findall(r"`(.*?)`", row)
        assert paths
        assert [path for path in paths if not (CHECKOUT / "tests/e2e" / path).exists()] == []
