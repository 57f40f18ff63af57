"""Secured engines. The same code serves both dialects, so most tests take the cheaper engine."""

import pytest

from harness.identity import IdentityServer
from harness.tls import Authority


@pytest.fixture
def dialect():
    return "camunda8"


@pytest.fixture
def identity():
    with IdentityServer(audience="zeebe-api", scope="api://engine/.default") as server:
        yield server


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)
