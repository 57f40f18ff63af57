"""Deployed process definitions and their versions."""

from collections import defaultdict
from dataclasses import dataclass

from camunda8.engine import bpmn


@dataclass
class Definition:
    key: str
    version: int
    tenant: str
    process: bpmn.Element
    resource_name: str
    content: bytes

    @property
    def start_message(self):
        start = self.process.start_event
        return start.message_name({}) if start.kind == "message_start" else None

    def describe(self):
        return {
            "processDefinitionId": self.process.id,
            "processDefinitionKey": self.key,
            "processDefinitionVersion": self.version,
            "tenantId": self.tenant,
        }

    def search_record(self):
        return {
            "processDefinitionId": self.process.id,
            "processDefinitionKey": self.key,
            "tenantId": self.tenant,
            "name": self.process.name,
            "resourceName": self.resource_name,
            "version": self.version,
            "versionTag": self.process.version_tag,
            "hasStartForm": False,
            "state": "ACTIVE",
        }


class Deployments:
    def __init__(self, cluster):
        self._cluster = cluster
        self._versions = defaultdict(list)
        self.by_key = {}

    def deploy(self, tenant, resources):
        """All or nothing. A resource that has not changed keeps its version."""
        parsed = [
            (process, name, content)
            for name, content in resources
            for process in bpmn.read_processes(name, content)
        ]
        return [self._add(tenant, *entry) for entry in parsed]

    def find(self, tenant, process_id, version=-1):
        versions = self._versions[tenant, process_id]
        matches = [definition for definition in versions if version in (-1, definition.version)]
        return matches[-1] if matches else None

    def started_by(self, tenant, message_name):
        """Only the latest version of a process listens for its start message."""
        latest = (versions[-1] for versions in self._versions.values() if versions)
        return [
            definition
            for definition in latest
            if definition.tenant == tenant and definition.start_message == message_name
        ]

    def _add(self, tenant, process, name, content):
        latest = self.find(tenant, process.id)
        if latest and (latest.resource_name, latest.content) == (name, content):
            return latest
        version = latest.version + 1 if latest else 1
        definition = Definition(self._cluster.new_key(), version, tenant, process, name, content)
        self._versions[tenant, process.id].append(definition)
        self.by_key[definition.key] = definition
        self._cluster.search.export(
            "process-definitions", definition.key, definition.search_record()
        )
        return definition
