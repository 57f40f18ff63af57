"""How 8.8 differs from the 8.9 that the schemas describe."""

from camunda8.engine.rejections import malformed

_NEW_IN_REQUESTS = {"businessId", "tenantFilter"}
_NEW_IN_REPLIES = {"businessId", "clusterId", "rootProcessInstanceKey"}
_USER_DATA = {"customHeaders", "variables"}


def check_request(operation, body):
    filters = body.get("filter", {})
    unknown = _NEW_IN_REQUESTS & {*body, *filters}
    if operation == "SearchUserTasks":
        unknown |= {"tags"} & filters.keys()
    if operation == "SearchIncidents":
        unknown |= {f"operators on {name}" for name in filters if isinstance(filters[name], dict)}
    if unknown:
        raise malformed(f"8.8 does not know {', '.join(sorted(unknown))}")


def reply(value):
    """Leaves out the new fields, and the empty ones, which 8.9 gives as null."""
    if isinstance(value, list):
        return [reply(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: item if name in _USER_DATA else reply(item)
        for name, item in value.items()
        if item is not None and name not in _NEW_IN_REPLIES
    }
