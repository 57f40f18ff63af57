"""Prints medians, and ratios beside their targets."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from statistics import median

from bench.rows import Row, Workload
from bench.usage import Sample

# Each contender's samples, one a round.
Results = Mapping[str, Sequence[Sample]]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(ratio: float, target: float | None) -> list[str]:
    judged = [f"{target:g}x", "yes" if ratio >= target else "NO"] if target else ["-", "-"]
    return [f"{ratio:.2f}x", *judged]


def _medians(samples: Sequence[Sample]) -> Sample:
    return Sample(*map(median, zip(*map(astuple, samples), strict=True)))


def print_table(title: str, lines: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n{title}")
    for first, *rest in lines:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print("", first.ljust(widths[0]), *cells, sep="  ")


def print_medians(dialect: str, workload: Workload, results: Results) -> None:
    lines = [["", workload.unit, "least", "most", "worker µs", "postgres µs", "engine µs", "MB"]]
    for contender, samples in results.items():
        figures = [sample.figure for sample in samples]
        figure, *costs = astuple(_medians(samples))
        lines.append([contender, *map(number, [figure, min(figures), max(figures), *costs])])
    print_table(f"{workload.title} ({dialect}): medians, CPU a job, the worker's PSS", lines)


def _compare(row: Row, results: Results) -> list[str] | None:
    """The row's line, if both of its sides were measured."""
    peers = [peer for peer in row.peers if peer in results]
    if row.subject not in results or not peers:
        return None
    unit = "MB" if row.compares_memory else row.workload.unit

    def figure(contender: str) -> float:
        medians = _medians(results[contender])
        return medians.worker_megabytes if row.compares_memory else medians.figure

    def advantage(peer: str) -> float:
        quotient = figure(row.subject) / figure(peer)
        return quotient if unit == "jobs/s" else 1 / quotient

    best = min(peers, key=advantage)
    ratio = advantage(best)
    return [
        row.name,
        f"{number(figure(row.subject))} {unit}",
        best,
        f"{number(figure(best))} {unit}",
        *verdict(ratio, row.target),
    ]


def print_ratios(dialect: str, rows: Sequence[Row], results: Mapping[Workload, Results]) -> None:
    if lines := [line for row in rows if (line := _compare(row, results[row.workload]))]:
        heading = ["", "Lockstep", "best peer", "", "ratio", "target", "met"]
        print_table(f"Ratios ({dialect}): above 1, Lockstep is ahead", [heading, *lines])
