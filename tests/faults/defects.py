"""Breaks Lockstep in a scratch copy, one way at a time, and runs the short fault run on each.
Exits 0 only if the checker names the broken promise every time."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import CHECKOUT


@dataclass(frozen=True)
class Defect:
    """`edits` are (file, text, its replacement). `symptom` is in what the checker must say."""

    promise: str
    symptom: str
    edits: list[tuple[str, str, str]]


DEFECTS = {
    # A job's record neither stops a second run nor rolls it back.
    "deduplication": Defect(
        "Once",
        "was committed 2 times",
        [
            (
                "sql/migrations/001_jobs.sql",
                ",\n    primary key (job_id, engine)\n);",
                "\n);\ncreate index on lockstep.job_records (job_id, engine);",
            ),
            ("sql/functions/jobs.sql", "    return not found;", "    return true;"),
        ],
    ),
    # The engine hears an outcome before it is on disk or on the standby.
    "commit-order": Defect(
        "Database first",
        "the database has no trace",
        [("sql/functions/jobs.sql", "when not p_durable then", "when true then")],
    ),
    # An event does not look for earlier ones of its key.
    "lane-order": Defect(
        "Committed means sent",
        "came after",
        [("sql/functions/lanes.sql", "if not e.cleared then", "if false then")],
    ),
}


def copy_sources(scratch: Path) -> None:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).splitlines():
        if (CHECKOUT / name).is_file():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, scratch / name)


def build_with(defect: Defect, scratch: Path) -> Path:
    for name, old, new in defect.edits:
        text = (scratch / name).read_text()
        if text.count(old) != 1:
            sys.exit(f"{name} no longer has {old!r} exactly once")
        (scratch / name).write_text(text.replace(old, new))
    subprocess.run([scratch / "tests/build", "broken", "CFLAGS=-O0"], check=True)
    for name, _, _ in defect.edits:
        shutil.copy(CHECKOUT / name, scratch / name)
    return scratch / "build/broken/install"


def is_caught(defect: Defect, prefix: Path, seed: str) -> bool:
    command = [CHECKOUT / "tests/faults/run", "--seed", seed, "--prefix", prefix]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(run.stdout)
    verdict = run.stdout.partition(f"BROKEN {defect.promise}\n")[2]
    return run.returncode == 1 and defect.symptom in verdict


def main() -> int:
    parser = argparse.ArgumentParser("tests/faults/sabotage", description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--only", choices=DEFECTS, action="append")
    options = parser.parse_args()
    caught = {}
    with tempfile.TemporaryDirectory(prefix="lockstep-broken-") as scratch:
        copy_sources(Path(scratch))
        for name in options.only or DEFECTS:
            print(f"== Breaking {name}")
            prefix = build_with(DEFECTS[name], Path(scratch))
            caught[name] = is_caught(DEFECTS[name], prefix, options.seed)
    for name, found in caught.items():
        print(f"{name:14}{'caught' if found else 'MISSED'}")
    return 0 if all(caught.values()) else 1


sys.exit(main())
