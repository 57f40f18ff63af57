"""Each kind of handler runs in the benchmark, with matching effects. Speed is not checked."""

import subprocess
import sys

from bench import SOURCE
from bench.test_bench import PREFIX


def test_http_and_exec_are_held_against_the_sql_handler():
    command = [sys.executable, "-m", "bench.handlers", PREFIX, "--rounds=1", "--seconds=0.2"]

    output = subprocess.check_output(command, cwd=SOURCE.parent, text=True)

    rows = [line.split() for line in output.splitlines() if "sql handler" in line]
    assert [row[0] for row in rows] == ["http", "exec"]
    assert all(float(row[1].replace(",", "")) > 0 for row in rows)
