"""Runs the shop on two Lockstep hosts, with the real engine, PostgreSQL and Kafka, under faults
drawn from a seed. Then checks each promise, and exits 1 if one was broken."""

import argparse
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from faults.checker import Checker
from faults.gauges import Trend
from faults.plans import LONG, SHORT
from faults.stage import Stage, set_stage
from faults.trade import Trade
from harness import BUILD, CHECKOUT
from harness.postgres import program

VIOLATIONS_SHOWN = 5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/faults/run", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--long", action="store_true", help="50,000 jobs and 500 faults, or more")
    parser.add_argument("--jobs", type=int, help="another least number of jobs")
    parser.add_argument("--faults", type=int, help="another least number of faults")
    parser.add_argument("--prefix", type=Path, help="an installed Lockstep; default: build one")
    return parser.parse_args()


def print_figures(trade: Trade, checker: Checker, seconds: float) -> None:
    records, gauges = trade.callers.records, trade.gauges
    print(
        f"\n{len(checker.heard)} jobs, {len(records.placed)} orders, {len(records.paid)} callbacks,"
        f" {len(trade.kafka.scans)} Kafka events and {trade.faults} faults in {seconds:.0f} s\n"
    )
    faults = Counter(name for deck in trade.decks for _, name in deck.played)
    met = checker.hazards() | {"jobs committed in convoys": checker.convoy_members()}
    for counts in (dict(sorted(faults.items())), met):
        print(*(f"{count:6} {what}" for what, count in counts.items()), "", sep="\n")
    print("The steady host, as medians of the second quarter and the last:")
    for role in gauges.pids:
        memory, files = Trend.of(gauges.megabytes[role]), Trend.of(gauges.descriptors[role])
        print(
            f"  {role:11}{memory.early:5.1f} to {memory.late:4.1f} MB,"
            f" {files.early:3.0f} to {files.late:3.0f} descriptors"
        )
    print(
        f"  at most {max(gauges.jobs_held):.0f} jobs held"
        f" and {max(gauges.connections)} database connections\n"
    )


def judge(checker: Checker) -> bool:
    kept = True
    for promise, check in checker.promises().items():
        violations = list(check())
        print(f"{'BROKEN' if violations else 'kept':7}{promise}")
        for violation in violations[:VIOLATIONS_SHOWN]:
            print(f"         {violation}")
        if len(violations) > VIOLATIONS_SHOWN:
            print(f"         and {len(violations) - VIOLATIONS_SHOWN} more")
        kept &= not violations
    return kept


def keep_evidence(stage: Stage, trade: Trade, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    logs = {
        "steady": stage.steady.lockstep.log_file,
        "shaky": stage.shaky.lockstep.log_file,
        "engine": stage.engine.log,
        "postgres": stage.cluster.primary.home.log,
    }
    for name, log in logs.items():
        shutil.copy(log, folder / f"{name}.log")
    played = sorted((at, deck.name, name) for deck in trade.decks for at, name in deck.played)
    lines = (
        f"{time.strftime('%T', time.gmtime(at))} {deck}: {name}\n" for at, deck, name in played
    )
    (folder / "faults.log").write_text("".join(lines))
    for database in (stage.cluster.shop, stage.history):
        dump = [program("pg_dump"), "-f", folder / f"{database.name}.sql", database.conninfo]
        subprocess.run(dump, check=False)
    print(f"\nThe logs, the faults' times and both databases are in {folder}")


def main() -> int:
    options = parse_options()
    plan = LONG if options.long else SHORT
    plan = replace(plan, jobs=options.jobs or plan.jobs, faults=options.faults or plan.faults)
    if not options.prefix:
        subprocess.run([CHECKOUT / "tests/build", "release"], check=True)
    prefix = (options.prefix or BUILD / "release/install").resolve()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))  # Stops the servers.

    print(f"Seed {options.seed}: starting PostgreSQL, Camunda 7, Kafka and two hosts")
    with set_stage(prefix, plan) as stage:
        trade, began, passed = Trade(stage, options.seed), time.monotonic(), False
        try:
            trade.run()
            checker = Checker(stage, trade.callers.records, trade.kafka.scans, trade.gauges)
            print_figures(trade, checker, time.monotonic() - began)
            kept = judge(checker)
            tried = len(checker.heard) >= plan.jobs and trade.faults >= plan.faults
            if not (tried := tried and all(checker.hazards().values())):
                print("\nThe run was smaller than planned, or never met one of the hazards.")
            passed = kept and tried
        finally:
            if not passed:
                keep_evidence(stage, trade, BUILD / f"faults/seed-{options.seed}")
    return 0 if passed else 1


sys.exit(main())
