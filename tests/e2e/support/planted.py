"""A personal value that may not be shown, and text that may not become anything else."""

import re

CARD = "card-4111-1111"
HOSTILE = "'); drop table effects; --\"\\ $1 %s%n ../?a=#b\r\nForged: 1\nlevel=error \x1b[2J\x9b<b>"


def assert_no_forged_line(shown):
    """No line begins within HOSTILE, and nothing is left for a terminal to act on."""
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|^Forged|^level=", shown, re.MULTILINE)
