"""Runs only this part of the benchmark, and needs no engine."""

import argparse
from pathlib import Path

from bench import ratios
from bench.trace.rows import ROWS, TRACE
from bench.trace.trials import Sizes, Trials
from bench.work import Template
from harness.postgres import Postgres

parser = argparse.ArgumentParser("python -m bench.trace", description=__doc__)
parser.add_argument("--prefix", type=Path, required=True, help="an installed Lockstep")
parser.add_argument("--orders", type=int, default=Sizes.orders, help="default: %(default)s")
options = parser.parse_args()
with Postgres() as postgres:
    trials = Trials(Template(postgres, None), options.prefix.resolve(), Sizes(options.orders))
    ratios.print_ratios("trace", "no engine", ROWS, {TRACE: trials.measure("camunda7", TRACE)})
