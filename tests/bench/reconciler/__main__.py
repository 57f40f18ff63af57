"""One round of these rows alone: PYTHONPATH=tests python -m bench.reconciler PREFIX [7|8]."""

import sys
from pathlib import Path

from bench import ratios
from bench.reconciler.rows import ROWS
from bench.reconciler.trials import Sizes, Trials
from bench.stage import POSTGRES_SETTINGS
from bench.work import Template
from harness.models import Dialect
from harness.postgres import Postgres


def main() -> None:
    prefix = Path(sys.argv[1]).resolve()
    dialect: Dialect = "camunda8" if sys.argv[2:] == ["8"] else "camunda7"
    with Postgres(fsync=True, settings=POSTGRES_SETTINGS) as postgres:
        trials = Trials(Template(postgres, prefix), prefix, Sizes())
        results = {trial: trials.measure(dialect, trial) for trial in ratios.trials_of(ROWS)}
    ratios.print_ratios("reconciler", dialect, ROWS, results)


main()
