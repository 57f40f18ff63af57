"""The chart shows what the page's tables say."""

from xml.etree import ElementTree

import pytest

from bench import chart

PAGE = """
| Work | Rate | Camunda 7 ratio | Camunda 8 ratio | Target |
|---|---|---|---|---|
| `a` < b | 7,778 | 2x | 0.5 | 2x |
| Memory | 18 MB | 4 | | |

| Other | Ratio |
|---|---|
| Has no target | 9 |
"""


def test_bars_and_targets_stand_at_their_ratios():
    parts = list(ElementTree.fromstring(chart.draw(PAGE)))

    def of(kind):
        return [part for part in parts if part.get("class") == kind]

    assert [label.text for label in of("label")] == ["a < b", "Memory"]
    assert [value.text for value in of("value")] == ["2.00x", "0.50x", "4.00x"]
    ticks = {tick.text: int(tick.get("x")) for tick in of("tick")}
    *_, double, half, fourfold = (part for part in parts if part.tag.endswith("rect"))
    for bar, ends in [(double, ("1x", "2x")), (half, ("0.5x", "1x")), (fourfold, ("1x", "4x"))]:
        x, width = int(bar.get("x")), int(bar.get("width"))
        assert [x, x + width] == pytest.approx([ticks[end] for end in ends], abs=1)
    _legend, target = of("target")
    assert target.get("d").startswith(f"M{ticks['2x']} ")


def test_a_page_without_such_a_table_is_refused():
    with pytest.raises(ValueError, match="no table has"):
        chart.draw(PAGE.replace("Target", "Aim"))
