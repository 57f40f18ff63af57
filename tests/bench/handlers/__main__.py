"""Times http and exec handlers beside the SQL handler, on the engine in C."""

import argparse
from pathlib import Path

from bench import ratios, stage
from bench.handlers.rows import ROWS
from bench.handlers.trials import Sizes, Trials
from bench.work import Template
from harness.postgres import Postgres


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.handlers", description=__doc__)
    parser.add_argument("prefix", type=Path, help="an installed Lockstep")
    parser.add_argument("--dialect", choices=["camunda7", "camunda8"], default="camunda7")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=Sizes.seconds)
    options = parser.parse_args()
    prefix = options.prefix.resolve()
    results: dict[ratios.Trial, list[float]] = {trial: [] for trial in ratios.trials_of(ROWS)}
    with Postgres(fsync=True, settings=stage.POSTGRES_SETTINGS) as postgres:
        trials = Trials(Template(postgres, prefix), prefix, Sizes(options.seconds))
        for _ in range(options.rounds):
            for trial, values in results.items():
                values += trials.measure(options.dialect, trial)
    ratios.print_ratios("handlers", options.dialect, ROWS, results)


main()
