"""The state of running processes: a tree of element instances, each a scope for variables."""

import json
from collections import ChainMap, Counter

from camunda8.engine.clock import timestamp


class ProcessInstance:
    def __init__(self, cluster, definition, caller, tags, business_id):
        self.cluster = cluster
        self.key = cluster.new_key()
        self.definition = definition
        self.caller = caller
        self.root_key = caller.instance.root_key if caller else self.key
        self.tags = tags
        self.business_id = business_id
        self.record = {
            **definition.describe(),
            "processInstanceKey": self.key,
            "processDefinitionName": definition.process.name,
            "processDefinitionVersionTag": definition.process.version_tag,
            "parentProcessInstanceKey": caller and caller.instance.key,
            "parentElementInstanceKey": caller and caller.key,
            "rootProcessInstanceKey": self.root_key,
            "tags": tags,
            "businessId": business_id,
            "startDate": timestamp(),
        }
        self._incidents = 0
        self.export(state="ACTIVE", endDate=None, hasIncident=False)

    def export(self, **changes):
        self.record.update(changes)
        self.cluster.search.export("process-instances", self.key, self.record)

    def count_incidents(self, change):
        """An incident shows in the callers too."""
        self._incidents += change
        self.export(hasIncident=self._incidents > 0)
        if self.caller:
            self.caller.instance.count_incidents(change)


class ElementInstance:
    def __init__(self, instance, element, parent, *, is_loop=False):
        self.instance = instance
        self.element = element
        self.parent = parent  # For a called process, its call activity.
        self.is_process = element is instance.definition.process
        self.is_loop = is_loop  # The body of a multi-instance activity, not one of its rounds.
        self.key = instance.key if self.is_process else instance.cluster.new_key()
        self.scope = None if self.is_process else parent
        self.children = {}
        self.variables = {}
        self.visible = ChainMap(self.variables, *(self.scope.visible.maps if self.scope else ()))
        self.waiting_at_joins = Counter()
        self.interrupted = False
        self.steps = None
        self.on_termination = {}  # What to undo, by the key of the job, incident and so on.
        self._variable_keys = {}
        if parent:
            parent.children[self.key] = self
        self._record = {
            **self.describe(),
            "elementName": element.id,
            "type": "MULTI_INSTANCE_BODY" if is_loop else element.type,
            "startDate": timestamp(),
        }
        self.export(state="ACTIVE", endDate=None, hasIncident=False, incidentKey=None)

    def export(self, **changes):
        self._record.update(changes)
        self.instance.cluster.search.export("element-instances", self.key, self._record)

    def describe(self):
        """The fields by which jobs, incidents and user tasks say where they belong."""
        definition = self.instance.definition
        return {
            "processDefinitionId": definition.process.id,
            "processDefinitionKey": definition.key,
            "elementId": self.element.id,
            "elementInstanceKey": self.key,
            **self._describe_instance(),
        }

    def set_local(self, variables):
        cluster = self.instance.cluster
        for name, value in variables.items():
            self.variables[name] = value
            if name not in self._variable_keys:
                self._variable_keys[name] = cluster.new_key()
            record = {
                **self._describe_instance(),
                "variableKey": self._variable_keys[name],
                "scopeKey": self.key,
                "name": name,
                "value": json.dumps(value, separators=(",", ":"), ensure_ascii=False),
                "isTruncated": False,
            }
            cluster.search.export("variables", record["variableKey"], record)

    def propagate(self, variables):
        """Sets each variable in the nearest scope that has it, else in the process."""
        for name, value in variables.items():
            owner = self
            while name not in owner.variables and owner.scope:
                owner = owner.scope
            owner.set_local({name: value})

    def _describe_instance(self):
        return {
            "processInstanceKey": self.instance.key,
            "rootProcessInstanceKey": self.instance.root_key,
            "tenantId": self.instance.definition.tenant,
        }
