"""The endpoints. Each is named as in the vendor's schemas, and returns its reply or None."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from camunda8.engine.rejections import Violation, invalid_state, not_found, unsupported

TRUNCATED_VALUE_LENGTH = 8191


@dataclass
class Operation:
    name: str
    method: str
    path: re.Pattern
    perform: Callable


_OPERATIONS = []


def find(method, path):
    """The operation and the keys in its path."""
    for operation in _OPERATIONS:
        if operation.method == method and (match := operation.path.fullmatch(path)):
            return operation, match.groupdict()
    raise Violation(404, "Not Found", f"the stand-in has no endpoint {method} {path}")


def _endpoint(name, method, path):
    def register(perform):
        pattern = re.compile("/v2" + re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", path))
        _OPERATIONS.append(Operation(name, method, pattern, perform))
        return perform

    return register


@_endpoint("GetTopology", "GET", "/topology")
def _topology(cluster, _body):
    partition = {"partitionId": 1, "role": "leader", "health": "healthy"}
    broker = {"nodeId": 0, "host": "127.0.0.1", "port": 26501, "partitions": [partition]}
    return {
        "brokers": [broker | {"version": cluster.version}],
        "clusterId": cluster.id,
        "clusterSize": 1,
        "partitionsCount": 1,
        "replicationFactor": 1,
        "gatewayVersion": cluster.version,
        "lastCompletedChangeId": "-1",
    }


@_endpoint("CreateDeployment", "POST", "/deployments")
def _deploy(cluster, body):
    tenant = cluster.tenant(body.get("tenantId"))
    others = dict.fromkeys(("decisionDefinition", "decisionRequirements", "form", "resource"))
    deployments = [
        {"processDefinition": added.describe() | {"resourceName": added.resource_name}, **others}
        for added in cluster.deployments.deploy(tenant, body["resources"])
    ]
    return {"deploymentKey": cluster.new_key(), "tenantId": tenant, "deployments": deployments}


@_endpoint("CreateProcessInstance", "POST", "/process-instances")
def _start(cluster, body):
    for option in ("awaitCompletion", "startInstructions", "runtimeInstructions"):
        if body.get(option):
            raise unsupported(option)
    tenant = cluster.tenant(body.get("tenantId"))
    if wanted := body.get("processDefinitionKey"):
        definition = cluster.deployments.by_key.get(wanted)
    else:
        wanted, version = body["processDefinitionId"], body.get("processDefinitionVersion", -1)
        definition = cluster.deployments.find(tenant, wanted, version)
    if not definition or definition.tenant != tenant:
        raise not_found(f"the process {wanted} is not deployed")
    if definition.start_message:
        raise invalid_state(f"the process {wanted} can be started only by a message")
    instance = cluster.execution.start(
        definition, body.get("variables", {}), body.get("tags", []), body.get("businessId")
    )
    return {
        **definition.describe(),
        "processInstanceKey": instance.key,
        "variables": {},
        "tags": instance.tags,
        "businessId": instance.business_id,
    }


@_endpoint("GetProcessInstance", "GET", "/process-instances/{processInstanceKey}")
def _get_instance(cluster, _body, key):
    return cluster.search.get("process-instances", key)


@_endpoint("CancelProcessInstance", "POST", "/process-instances/{processInstanceKey}/cancellation")
def _cancel(cluster, _body, key):
    cluster.execution.cancel(key)


@_endpoint(
    "CreateElementInstanceVariables", "PUT", "/element-instances/{elementInstanceKey}/variables"
)
def _set_variables(cluster, body, key):
    cluster.execution.set_variables(key, body["variables"])


@_endpoint("ActivateJobs", "POST", "/jobs/activation")
def _activate(cluster, body):
    if body.get("tenantFilter") == "ASSIGNED":
        tenants = cluster.tenants
    else:
        tenants = {cluster.tenant(tenant) for tenant in body.get("tenantIds") or [None]}
    return {"jobs": cluster.jobs.activate(body, tenants)}


@_endpoint("CompleteJob", "POST", "/jobs/{jobKey}/completion")
def _complete(cluster, body, key):
    cluster.jobs.complete(key, body)


@_endpoint("FailJob", "POST", "/jobs/{jobKey}/failure")
def _fail(cluster, body, key):
    cluster.jobs.fail(key, body)


@_endpoint("ThrowJobError", "POST", "/jobs/{jobKey}/error")
def _throw(cluster, body, key):
    cluster.jobs.throw_error(key, body)


@_endpoint("UpdateJob", "PATCH", "/jobs/{jobKey}")
def _update(cluster, body, key):
    cluster.jobs.update(key, body["changeset"])


@_endpoint("ResolveIncident", "POST", "/incidents/{incidentKey}/resolution")
def _resolve(cluster, _body, key):
    cluster.incidents.resolve(key)


@_endpoint("GetUserTask", "GET", "/user-tasks/{userTaskKey}")
def _get_user_task(cluster, _body, key):
    return cluster.search.get("user-tasks", key)


@_endpoint("CompleteUserTask", "POST", "/user-tasks/{userTaskKey}/completion")
def _complete_user_task(cluster, body, key):
    cluster.user_tasks.complete(key, body)


@_endpoint("PublishMessage", "POST", "/messages/publication")
def _publish(cluster, body):
    tenant = cluster.tenant(body.get("tenantId"))
    return {"messageKey": cluster.messages.publish(tenant, body), "tenantId": tenant}


@_endpoint("SearchVariables", "POST", "/variables/search")
def _search_variables(cluster, body, truncateValues=True):
    reply = cluster.search.query("variables", body)
    for index, item in enumerate(reply["items"]):
        if truncateValues and len(item["value"]) > TRUNCATED_VALUE_LENGTH:
            cut = {"value": item["value"][:TRUNCATED_VALUE_LENGTH], "isTruncated": True}
            reply["items"][index] = item | cut
    return reply


@_endpoint("GetProcessDefinitionXml", "GET", "/process-definitions/{processDefinitionKey}/xml")
def _get_model(cluster, _body, key):
    cluster.search.get("process-definitions", key)
    return cluster.deployments.by_key[key].content


@_endpoint(
    "GetProcessDefinitionStatistics",
    "POST",
    "/process-definitions/{processDefinitionKey}/statistics/element-instances",
)
def _element_statistics(cluster, body, key):
    return cluster.search.element_statistics(key, body.get("filter", {}))


def _add_search(name, kind):
    _endpoint(name, "POST", f"/{kind}/search")(
        lambda cluster, body: cluster.search.query(kind, body)
    )


_add_search("SearchProcessInstances", "process-instances")
_add_search("SearchIncidents", "incidents")
_add_search("SearchProcessDefinitions", "process-definitions")
_add_search("SearchElementInstances", "element-instances")
_add_search("SearchMessageSubscriptions", "message-subscriptions")
_add_search("SearchCorrelatedMessageSubscriptions", "correlated-message-subscriptions")
_add_search("SearchJobs", "jobs")
_add_search("SearchUserTasks", "user-tasks")
