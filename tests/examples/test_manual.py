"""Examples in the manual that run as they stand."""

import re

from harness import CHECKOUT


def test_the_manuals_example_of_a_handlers_test_passes_and_leaves_nothing(shop):
    (example,) = re.findall(
        r"```sql\n(.*?)```", (CHECKOUT / "docs/changes.md").read_text(), re.DOTALL
    )

    shop.execute(example)

    assert shop.value("select count(*) from lockstep.timeline") == 0
