"""Each interface of the wide part can be called. Nothing here is about speed."""

import re

import pytest

from bench.test_bench import PREFIX
from bench.wide import commands, daemon, functions
from bench.wide.rows import ROWS
from bench.wide.scenes import Sizes
from bench.wide.trials import Trials
from bench.work import Template
from harness import CHECKOUT
from harness.postgres import Postgres

TINY = Sizes(3, 1000, rows=20, hot_rows=20, repeats=1, job_seconds=0.1, idle_seconds=0.3)


def test_the_rows_give_figures():
    """One call measures all that share its scene."""
    chosen = ("publish/rows", "sql-jobs/rows", "idle-lockstep-camunda8/types")
    with Postgres() as postgres:
        trials = Trials(Template(postgres, PREFIX), PREFIX, TINY)
        figures = [trials.measure("camunda7", row.trial) for row in ROWS if row.name in chosen]
    assert [figure > 0 for (figure,) in figures] == [True] * len(chosen)


@pytest.mark.parametrize(
    ("page", "pattern", "prefix"),
    [("sql.md", r"^\| `(\w+)\(", ""), ("lockstepctl.md", r"^\| `([a-z]+(?: [a-z]+)?)", "ctl-")],
)
def test_every_documented_function_and_command_has_a_row(page, pattern, prefix):
    names = re.findall(pattern, (CHECKOUT / "docs" / page).read_text(), re.MULTILINE)
    documented = {prefix + name.replace(" ", "-") for name in names}
    assert len(documented) > 15
    assert documented <= {*functions.SCENES, *commands.SCENES, *daemon.SCENES}
