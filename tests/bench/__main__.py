"""Times Lockstep beside the official Java clients, one after another on the same work.

Each job updates one of 100,000 orders, inserts an audit row and returns one variable. Every
contender has 8 connections, durable commits, and a dedupe row that stores the outcome. The run
fails if the effects do not match the completions; a missed target is only reported.

rows, on an engine in C that hands out endless jobs:
  jdbc      against statements in a JDBC transaction
  call      against one function call
  group     the same, with group_commit
  delay     with 5 ms to the engine
  memory    PSS under that load
rows, on the real Camunda 7:
  backlog   1,500 waiting tasks
  parallel  20 instances of 25 parallel tasks
  idle      from a start to its effect
rows of the outbox, which `--rows outbox` selects together, on the engine in C:
  enqueue-1, enqueue-32  commits that enqueue a start, against a plain insert; lockstepd stopped
  live-1, live-32        the same while lockstepd delivers, on the same cores
  latency, latency-p95   from sending COMMIT to the engine's call, when idle
  waiting                starts delivered with 100,000 rows waiting on one other key,
  finished               with a million finished rows,
  long-transaction       and under a long-running transaction, each against an empty outbox
  hot-key                events published on one key, which leave one at a time
rows of the inbox, which `--rows inbox` selects together, on the engine in C:
  events-8, events-32    signed events acknowledged, against a plain insert; no handler runs
  handled-32             the same while the handler runs, on the same cores
  answer, answer-p95     from the engine showing a user task to its waiter's answer
  crowded-p95            the same while 5,000 others wait
  waiters                PSS of lockstepd and its children with 5,000 waiters
rows of the brokers, which `--rows brokers` selects together:
  kafka-out, kafka-memory  200,000 events on as many keys, from the first of 200 commits to the
                           last record, and the PSS meanwhile, against Debezium's outbox router
  kafka-burst              the same in one commit
  amqp-out                 50,000 such events to RabbitMQ, against Kafka
  kafka-in, amqp-in        a backlog stored while its handler runs, against a plain insert
  kafka-handled, amqp-handled  that backlog handled, against a SQL handler's jobs
  dispatch                 jobs that go round through Kafka and are applied, against the same
rows of other handlers, which `--rows handlers` selects together, on the engine in C:
  http, exec  jobs that call a service or a program in C and apply its result, against a SQL handler
rows of lockstepctl, which `--rows trace` selects together:
  trace, trace-p95  a trace with a million rows in each table, against 100 ms
rows of the reconciler, which `--rows reconciler` selects together, on an engine that only searches:
  pass-growth    instances a second in a pass over 100,000, against one over 10,000
  pass-memory    PSS after those two passes
  pass-requests  requests to the engine for each 1,000 instances
  pass-beside    endless jobs during a pass over 100,000 instances, against none
rows of all other interfaces, which `--rows wide` selects together:
  NAME/SCENE  a SQL function, a route, ctl-COMMAND, start-up or KIND-jobs on a large input, against
              itself with one job type, 100 bytes, empty tables and many keys. The scenes:
              types  500 job types
              bytes  1 MB of variables
              rows   --wide-rows finished jobs, and a tenth as many rows in ten other tables
              hot    one key, which has 100,000 finished jobs
  idle-WHO-DIALECT/SCENE  idle CPU of lockstep, and of postgres for it, always on both dialects

contenders, which leave out all but the first two groups of rows:
  lockstep, lockstep-group
  java-jdbc-N, java-call-N   N tuned clients (threads on Camunda 8); "default" is one, untuned
"""

import argparse
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from bench import ratios, report
from bench.brokers import rows as brokers
from bench.handlers import rows as handlers
from bench.inbox import rows as inbox
from bench.outbox import rows as outbox
from bench.reconciler import rows as reconciler
from bench.rows import Row, Workload, rows_of
from bench.stage import Sizes, Stage, open_stage
from bench.trace import rows as trace
from bench.usage import Sample
from bench.wide import rows as wide
from bench.wide.scenes import Sizes as WideSizes
from bench.workers import JAVA_NAME, LOCKSTEP_SETTINGS
from harness import BUILD, CHECKOUT
from harness.models import Dialect

QUICK_SECONDS = 4
PARTS = {
    "outbox": outbox.ROWS,
    "inbox": inbox.ROWS,
    "brokers": brokers.ROWS,
    "reconciler": reconciler.ROWS,
    "trace": trace.ROWS,
    "handlers": handlers.ROWS,
    "wide": wide.ROWS,
}


def contender_name(name: str) -> str:
    if name not in LOCKSTEP_SETTINGS and not JAVA_NAME.fullmatch(name):
        raise argparse.ArgumentTypeError(f"no contender is called {name}")
    return name


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tests/bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    rows = [row.name for row in rows_of("camunda7")]
    rows += [*(row.name for part in PARTS.values() for row in part), *PARTS]
    add("--quick", action="store_true", help=f"only the endless jobs, {QUICK_SECONDS} s a turn")
    add("--dialect", nargs="+", choices=["7", "8"], default=["7"], help="default: 7")
    add("--rows", nargs="+", choices=rows, default=rows, metavar="ROW", help="default: all")
    add("--contenders", nargs="+", type=contender_name, metavar="NAME", help="default: the rows'")
    add("--rounds", type=int, default=3, help="default: %(default)s")
    add("--seconds", type=float, help=f"of a turn at endless jobs; default: {Sizes.seconds}")
    add("--warm-up", type=float, default=Sizes.warm_up, help="seconds a JVM; default: %(default)s")
    add("--java-batch", type=int, default=Sizes.java_batch, help="a client; default: %(default)s")
    add("--wide-rows", type=int, default=WideSizes.rows, metavar="N", help="default: %(default)s")
    add("--prefix", type=Path, help="an installed Lockstep; default: build this checkout")
    options = parser.parse_args()
    if options.seconds is None:
        options.seconds = QUICK_SECONDS if options.quick else Sizes.seconds
    if (
        min(options.rounds, options.seconds, options.java_batch, options.wide_rows) <= 0
        or options.warm_up < 0
    ):
        parser.error(
            "--rounds, --seconds, --java-batch and --wide-rows must be positive, "
            "--warm-up 0 or more"
        )
    if not any(chosen_rows(options).values()) and not chosen_parts(options):
        parser.error(
            "the real engine's rows need --dialect 7, without --quick; "
            f"those of {', '.join(PARTS)} take neither --quick nor --contenders"
        )
    return options


def chosen_rows(options: argparse.Namespace) -> dict[Dialect, list[Row]]:
    dialects: dict[str, Dialect] = {"7": "camunda7", "8": "camunda8"}
    return {
        dialect: [
            row
            for row in rows_of(dialect)
            if row.name in options.rows and not (options.quick and row.workload.real)
        ]
        for dialect in map(dialects.__getitem__, options.dialect)
    }


def chosen_parts(options: argparse.Namespace) -> dict[str, list[ratios.Row]]:
    names = set() if options.quick or options.contenders else set(options.rows)
    return {
        part: chosen
        for part, rows in PARTS.items()
        if (chosen := [row for row in rows if names & {row.name, part}])
    }


def install_lockstep(options: argparse.Namespace) -> Path | None:
    if options.contenders and LOCKSTEP_SETTINGS.keys().isdisjoint(options.contenders):
        return None
    if options.prefix:
        return Path(options.prefix).resolve()
    subprocess.run([CHECKOUT / "tests/build", "release"], check=True)
    return BUILD / "release/install"


def turns[T](entrants: Sequence[T], rounds: int) -> Iterator[tuple[int, T]]:
    """Back and forth, so that a machine that drifts favours nobody."""
    for turn in range(1, rounds + 1):
        for entrant in entrants if turn % 2 else reversed(entrants):
            yield turn, entrant


def take_turns(
    stage: Stage, dialect: Dialect, workload: Workload, contenders: Sequence[str], rounds: int
) -> dict[str, list[Sample]]:
    results: dict[str, list[Sample]] = {contender: [] for contender in contenders}
    for turn, contender in turns(contenders, rounds):
        sample = stage.measure(dialect, workload, contender)
        results[contender].append(sample)
        figure = f"{report.number(sample.figure)} {workload.unit}"
        print(f"{workload.title}, round {turn}: {contender} {figure}", flush=True)
    return results


def measure_rows(
    stage: Stage, dialect: Dialect, rows: Sequence[Row], options: argparse.Namespace
) -> dict[Workload, dict[str, list[Sample]]]:
    """Rows of one workload share its measurements."""
    entrants: dict[Workload, set[str]] = {}
    for row in rows:
        names = options.contenders or [row.subject, *row.peers]
        entrants.setdefault(row.workload, set()).update(names)
    return {
        workload: take_turns(stage, dialect, workload, sorted(names), options.rounds)
        for workload, names in entrants.items()
    }


def measure_part(
    stage: Stage, part: str, dialect: Dialect, rows: Sequence[ratios.Row], rounds: int
) -> ratios.Results:
    results: dict[ratios.Trial, list[float]] = {}
    for turn, trial in turns(ratios.trials_of(rows), rounds):
        values = stage.parts[part].measure(dialect, trial)
        results.setdefault(trial, []).extend(values)
        figure = f"{report.number(median(values))} {trial.unit}"
        print(f"{part.title()}, round {turn}: {trial.title} {figure}", flush=True)
    return results


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, which stops the servers.
    sizes = Sizes(
        options.seconds, options.warm_up, options.java_batch, wide=WideSizes(rows=options.wide_rows)
    )
    with open_stage(install_lockstep(options), sizes) as stage:
        for dialect, rows in chosen_rows(options).items():
            results = measure_rows(stage, dialect, rows, options)
            for workload, samples in results.items():
                report.print_medians(dialect, workload, samples)
            report.print_ratios(dialect, rows, results)
            for part, part_rows in chosen_parts(options).items():
                values = measure_part(stage, part, dialect, part_rows, options.rounds)
                ratios.print_ratios(part, dialect, part_rows, values)
    print("\nThe effects matched the completions in every measurement.")


main()
