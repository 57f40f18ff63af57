"""Tests of what users install. Each file builds once, and its tests share that, in their order."""

import pytest

from harness.camunda7 import Camunda7

pytest.register_assert_rewrite("system.support", "e2e.support")


@pytest.fixture(scope="session")
def engine():
    with Camunda7() as server:
        yield server.client
