"""Gives the examples a shop, and lets the tests import the demo, as contrib/demo/run does."""

import sys

import pytest

from examples.shop import create_shop
from harness import CHECKOUT
from harness.postgres import Postgres

sys.path.append(str(CHECKOUT / "contrib"))


@pytest.fixture(scope="module")
def shop():
    with Postgres() as postgres:
        yield create_shop(postgres)
