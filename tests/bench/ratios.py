"""Rows in which a trial is held against another trial or against a limit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median, quantiles
from typing import Protocol

from bench.report import number, print_table, verdict
from harness.models import Dialect


@dataclass(frozen=True)
class Trial:
    title: str
    unit: str


@dataclass(frozen=True)
class Row:
    """`statistic` sums up the values of all rounds. `baseline` is a trial, or an upper limit."""

    name: str
    trial: Trial
    baseline: Trial | float
    target: float | None
    statistic: Callable[[Sequence[float]], float] = median
    less_is_better: bool = False  # Than the other trial. Of a limit, that goes without saying.


class Trials(Protocol):
    def measure(self, dialect: Dialect, trial: Trial) -> list[float]: ...


Results = Mapping[Trial, Sequence[float]]


def p95(values: Sequence[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]


def trials_of(rows: Sequence[Row]) -> list[Trial]:
    """Each once, with a baseline next to what is held against it."""
    sides = (side for row in rows for side in (row.baseline, row.trial))
    return list(dict.fromkeys(side for side in sides if isinstance(side, Trial)))


def _compare(row: Row, results: Results) -> list[str]:
    figure, unit = row.statistic(results[row.trial]), row.trial.unit
    if isinstance(row.baseline, Trial):
        against, baseline = row.baseline.title, row.statistic(results[row.baseline])
        ratio = baseline / figure if row.less_is_better else figure / baseline
        baseline_unit = row.baseline.unit
    else:
        against, baseline = "the limit", row.baseline
        ratio, baseline_unit = baseline / figure, unit
    sides = [f"{number(figure)} {unit}", against, f"{number(baseline)} {baseline_unit}"]
    return [row.name, *sides, *verdict(ratio, row.target)]


def print_ratios(part: str, dialect: str, rows: Sequence[Row], results: Results) -> None:
    heading = ["", "Lockstep", "against", "", "ratio", "target", "met"]
    lines = [_compare(row, results) for row in rows]
    print_table(f"{part.title()} ratios ({dialect}): higher is better", [heading, *lines])
