"""Handlers outside the database. A test runs on each dialect, over HTTP, unless it says more."""

import pytest

from e2e.handlers.deferrals import Deferrals
from e2e.handlers.kinds import Results, Runtime, relay_to


@pytest.fixture(params=["camunda7", "camunda8"])
def dialect(request):
    return request.param


@pytest.fixture
def kind():
    return "http"


@pytest.fixture
def service(app):
    """It depends on `app` so that it hangs up before the daemon has to drain."""
    with Runtime() as service:
        yield service


@pytest.fixture
def deferrals(db):
    return Deferrals(db)


@pytest.fixture
def results(db, lockstep):
    return Results(lockstep, db)


@pytest.fixture
def handler(request, kind, lockstep, service):
    """The setting that sends jobs to `service`."""
    if kind != "dispatch":
        return {"http": service.url} if kind == "http" else {"exec": relay_to(service)}
    service.results = request.getfixturevalue("results")
    lockstep.configure({"destination runtime": {"type": "http", "url": service.url}})
    return {"dispatch": "runtime"}


@pytest.fixture
def add(app, handler):
    """`app.add` for a job type that `service` handles. `apply` names or creates a function."""
    return lambda apply=None, **options: app.add(None, apply=app.define(apply), **handler | options)


@pytest.fixture
def serve(add, lockstep):
    def serve(**options):
        work = add(**options)
        lockstep.start()
        return work

    return serve
