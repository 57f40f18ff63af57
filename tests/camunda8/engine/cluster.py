"""The parts of the engine, put together."""

import itertools

from camunda8.engine.clock import Clock
from camunda8.engine.deployments import Deployments
from camunda8.engine.execution import Execution
from camunda8.engine.incidents import Incidents
from camunda8.engine.jobs import Jobs
from camunda8.engine.messages import Messages
from camunda8.engine.rejections import Rejection, invalid_argument
from camunda8.engine.search import Search
from camunda8.engine.user_tasks import UserTasks

DEFAULT_TENANT = "<default>"


class Cluster:
    def __init__(self, version, cluster_id, tenants, search_lag):
        self.id = cluster_id
        self.version = version
        self.tenants = {DEFAULT_TENANT, *tenants}
        # No double holds an odd number above 2^53. Like a rebuilt cluster, each starts over.
        self._keys = itertools.count(2**53 + 1, 2)
        self.clock = Clock()
        self.search = Search(search_lag)
        self.deployments = Deployments(self)
        self.execution = Execution(self)
        self.jobs = Jobs(self)
        self.incidents = Incidents(self)
        self.messages = Messages(self)
        self.user_tasks = UserTasks(self)

    def new_key(self):
        return str(next(self._keys))

    def tenant(self, requested):
        tenant = requested or DEFAULT_TENANT
        if tenant in self.tenants:
            return tenant
        if self.tenants == {DEFAULT_TENANT}:
            raise invalid_argument(f"tenant {tenant} was named, but multi-tenancy is off")
        raise Rejection(403, "FORBIDDEN", f"the caller does not belong to tenant {tenant}")
