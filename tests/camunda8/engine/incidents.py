"""Incidents: something waits until a person resolves it."""

from camunda8.engine.clock import timestamp
from camunda8.engine.rejections import not_found


class Incidents:
    def __init__(self, cluster):
        self._cluster = cluster
        self._open = {}

    def create(self, node, error_type, message, retry, job_key=None):
        """Resolution calls `retry`, which may reject it."""
        key = self._cluster.new_key()
        record = {
            **node.describe(),
            "incidentKey": key,
            "jobKey": job_key,
            "errorType": error_type,
            "errorMessage": message,
            "creationTime": timestamp(),
        }

        def close():
            del self._open[key], node.on_termination[key]
            node.export(hasIncident=False, incidentKey=None)
            node.instance.count_incidents(-1)
            self._cluster.search.export("incidents", key, record | {"state": "RESOLVED"})

        self._open[key] = (retry, close)
        node.on_termination[key] = close
        node.export(hasIncident=True, incidentKey=key)
        node.instance.count_incidents(+1)
        self._cluster.search.export("incidents", key, record | {"state": "ACTIVE"})

    def resolve(self, key):
        if key not in self._open:
            raise not_found(f"there is no open incident {key}")
        retry, close = self._open[key]
        retry()
        close()
