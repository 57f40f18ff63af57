"""Draws docs/performance.svg from docs/performance.md, so that the figures stand once.

It takes each table that has a column "Target". The first column names a row's bars, and each column
whose heading ends in "ratio" gives one; the words before that go into the legend. A cell is a
number such as 1.25 or 1.25x, where more is better, or is empty.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"

WIDTH, LEFT, RIGHT, TOP = 860, 400, 810, 84
BAR, GAP = 14, 14
# The picture has a ground of its own, as the page's colours need not be the system's.
STYLE = """
svg { --ground: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; --bar0: #0969da;
  --bar1: #1b9e8f; --bar2: #8250df; font: 13px system-ui, sans-serif }
@media (prefers-color-scheme: dark) { svg { --ground: #0d1117; --ink: #f0f6fc; --faint: #9198a1;
  --grid: #30363d; --bar0: #4493f8; --bar1: #39c5b4; --bar2: #ab7df8 } }
text { fill: var(--ink); dominant-baseline: central }
.title { font-size: 16px; font-weight: 600 }
.label { text-anchor: end }
.value { font-size: 12px; stroke: var(--ground); stroke-width: 3; paint-order: stroke }
.tick { fill: var(--faint); text-anchor: middle }
.grid { stroke: var(--grid) }
.level { stroke: var(--faint) }
.target { stroke: var(--ink); stroke-width: 2.5 }
"""
TITLE = "Lockstep against its best peer: above 1x, Lockstep is ahead"


@dataclass(frozen=True)
class Row:
    label: str
    ratios: dict[str, float]
    target: float | None


def _number(cell: str) -> float | None:
    return float(cell.strip("*").removesuffix("x")) if cell.strip("-") else None


def read_rows(page: str) -> Iterator[Row]:
    for table in re.findall(r"(?:^\|.*\|\n)+", page, re.MULTILINE):
        headings, _, *lines = (
            [cell.strip() for cell in line[1:-1].split("|")] for line in table.splitlines()
        )
        for line in lines if "Target" in headings else []:
            cells = dict(zip(headings, line, strict=True))
            ratios = {
                heading[: -len("ratio")].strip(" :,"): ratio
                for heading, cell in cells.items()
                if heading.lower().endswith("ratio") and (ratio := _number(cell))
            }
            if ratios:
                yield Row(line[0].replace("`", ""), ratios, _number(cells["Target"]))


def _text(kind: str, x: float, y: float, text: str) -> str:
    return f'<text class="{kind}" x="{x:.0f}" y="{y:.0f}">{escape(text)}</text>'


def _line(kind: str, x: float, top: float, bottom: float) -> str:
    return f'<path class="{kind}" d="M{x:.0f} {top:.0f}V{bottom:.0f}"/>'


def _box(colour: str, x: float, y: float, width: float, height: float) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}"'
    return f'<rect {place} rx="2" style="fill: var(--{colour})"/>'


class Chart:
    """The axis is logarithmic and bars grow from 1, so that half and double look alike."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._series = list(dict.fromkeys(name for row in rows for name in row.ratios))
        values = [value for row in rows for value in (*row.ratios.values(), row.target or 1)]
        self._least = min(math.floor(math.log2(min(values))), 0)
        self._most = max(math.log2(max(values)), 1)

    def _x(self, ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self._least) / (self._most - self._least)

    def _legend(self) -> Iterator[str]:
        x = 20
        for number, name in enumerate(self._series):
            yield _box(f"bar{number}", x, 48, 12, 12)
            yield _text("key", x + 18, 54, name or "Ratio")
            x += 44 + 7 * len(name or "Ratio")
        yield _line("target", x + 6, 46, 62)
        yield _text("key", x + 18, 54, "Target")

    def _axis(self, bottom: float) -> Iterator[str]:
        for power in range(self._least, math.floor(self._most) + 1):
            yield _line("grid" if power else "level", self._x(2**power), TOP - 8, bottom)
            yield _text("tick", self._x(2**power), bottom + 12, f"{2**power:g}x")

    def _bars(self, row: Row, top: float) -> Iterator[str]:
        height, level = BAR * len(row.ratios), self._x(1)
        mark = self._x(row.target or 1)
        yield _text("label", LEFT - 12, top + height / 2, row.label)
        for number, (name, ratio) in enumerate(row.ratios.items()):
            x, y = self._x(ratio), top + BAR * number
            colour = f"bar{self._series.index(name)}"
            yield _box(colour, min(x, level), y + 1, max(abs(x - level), 2), BAR - 2)
            end = max(x, level)
            end = mark if end < mark < end + 44 else end  # The mark would cross the figure.
            yield _text("value", end + 6, y + BAR / 2, f"{ratio:.{1 if ratio >= 10 else 2}f}x")
        if row.target:
            yield _line("target", mark, top - 3, top + height + 3)

    def svg(self) -> str:
        bars, bottom = [], TOP
        for row in self._rows:
            bars += self._bars(row, bottom)
            bottom += BAR * len(row.ratios) + GAP
        size = f'width="{WIDTH}" height="{bottom + 32}" viewBox="0 0 {WIDTH} {bottom + 32}"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
            f"<title>{TITLE}</title><style>{STYLE}</style>",
            _box("ground", 0, 0, WIDTH, bottom + 32),
            _text("title", 20, 26, TITLE),
            *self._legend(),
            *self._axis(bottom),
            *bars,
            "</svg>\n",
        ]
        return "\n".join(parts)


def draw(page: str) -> str:
    if not (rows := list(read_rows(page))):
        raise ValueError('no table has a column "Target" and one whose heading ends in "ratio"')
    return Chart(rows).svg()


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(draw(PAGE.read_text()))
