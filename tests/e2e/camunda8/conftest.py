"""What only Camunda 8 has."""

import pytest


@pytest.fixture
def dialect():
    return "camunda8"
