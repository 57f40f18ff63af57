"""What enqueuing costs an application: pgbench, with one prepared statement a transaction."""

import math
import os
import re
import subprocess

from bench import SOURCE
from bench.outbox.rows import Commits
from bench.work import MismatchError
from harness.postgres import Database, program

_TABLES = {"insert": "bench.starts", "enqueue": "lockstep.outbox_events"}


def commits_a_second(database: Database, trial: Commits, seconds: float) -> float:
    options = [
        "--no-vacuum",
        "--protocol=prepared",
        f"--client={trial.clients}",
        f"--jobs={min(trial.clients, os.cpu_count() or 1)}",
        f"--time={math.ceil(seconds)}",
        f"--file={SOURCE}/outbox/{trial.script}.pgbench",
        f"--define=clients={trial.clients}",
        "--define=turn=0",
    ]
    output = subprocess.check_output([program("pgbench"), *options, database.conninfo], text=True)
    (commits,) = re.findall(r"actually processed: (\d+)", output)
    (rate,) = re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)

    table = _TABLES[trial.script]
    if (rows := database.value(f"select count(distinct business_id) from {table}")) != int(commits):
        raise MismatchError(f"pgbench made {commits} commits, but {table} has {rows} orders")
    return float(rate)
