"""Prints the outbox's ratios beside their targets."""

from collections.abc import Mapping, Sequence

from bench.outbox.rows import Row, Trial
from bench.report import number, print_table, verdict

Results = Mapping[Trial, Sequence[float]]


def _compare(row: Row, results: Results) -> list[str]:
    figure, unit = row.statistic(results[row.trial]), row.trial.unit
    if isinstance(row.baseline, Trial):
        against, baseline = row.baseline.title, row.statistic(results[row.baseline])
        ratio = figure / baseline
    else:
        against, baseline = "the limit", row.baseline
        ratio = baseline / figure
    sides = [f"{number(figure)} {unit}", against, f"{number(baseline)} {unit}"]
    return [row.name, *sides, *verdict(ratio, row.target)]


def print_ratios(dialect: str, rows: Sequence[Row], results: Results) -> None:
    heading = ["", "Lockstep", "against", "", "ratio", "target", "met"]
    lines = [_compare(row, results) for row in rows]
    print_table(f"Outbox ratios ({dialect}): higher is better", [heading, *lines])
