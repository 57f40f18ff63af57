import pytest

from camunda8 import Client, StandIn


@pytest.fixture
def stand_in():
    with StandIn(tenants=["acme"], search_lag=0) as server:
        yield server


@pytest.fixture
def client(stand_in):
    return Client(stand_in.url)
