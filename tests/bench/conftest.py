import pytest

from bench.test_bench import PREFIX
from bench.work import Template
from harness.postgres import Postgres


@pytest.fixture(scope="module")
def template():
    with Postgres(fsync=True) as postgres:
        yield Template(postgres, PREFIX)
