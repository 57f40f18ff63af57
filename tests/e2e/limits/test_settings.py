"""A setting may be at the end of its range, and no further."""

import pytest


@pytest.mark.parametrize(
    ("section", "key", "most", "over", "far"),
    [
        ("jobs", "concurrency", 1000, 1001, 10**30),
        ("inbox", "max_body", 2**24, 2**24 + 1, 2**64 + 1),
        ("inbox", "max_wait", "1h", "3601s", f"{2**63}d"),
        ("reconciler", "retention", "36500d", "36501d", f"{2**40}d"),
    ],
    ids=str,
)
def test_the_range_of_a_setting(lockstep, section, key, most, over, far):
    for value in (over, far):
        lockstep.configure({section: {key: value}})
        assert key in lockstep.ctl("check", "--offline", expect=78).stderr

    lockstep.configure({section: {key: most}})
    lockstep.ctl("check", "--offline")
