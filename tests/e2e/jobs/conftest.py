"""The tests in this folder use only `harness.engine.Engine`, and run on each dialect."""

import pytest


@pytest.fixture(params=["camunda7", "camunda8"])
def dialect(request):
    return request.param
