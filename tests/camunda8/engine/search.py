"""The search index, which learns of each change only after a lag."""

import base64
import json
import re
import time
from collections import defaultdict, deque
from datetime import datetime

from camunda8.engine.rejections import not_found, unsupported

DEFAULT_LIMIT = 100
MOST_COUNTED = 10_000
_COUNTED_AS = {"ACTIVE": "active", "COMPLETED": "completed", "TERMINATED": "canceled"}
_OF_ELEMENTS = {"elementId": "elementId", "elementInstanceState": "state"}
_OPERATORS = {
    "$eq": lambda value, wanted: value == wanted,
    "$neq": lambda value, wanted: value != wanted,
    "$in": lambda value, wanted: value in wanted,
    "$notIn": lambda value, wanted: value not in wanted,
    "$gte": lambda value, wanted: value is not None and _moment(value) >= _moment(wanted),
    "$exists": lambda value, wanted: (value is not None) == wanted,
}


class Search:
    def __init__(self, lag):
        self.lag = lag
        self._on_the_way = deque()
        self._records = defaultdict(dict)

    def export(self, kind, key, record):
        self._on_the_way.append((time.monotonic(), kind, key, dict(record)))

    def get(self, kind, key):
        self._catch_up()
        if key not in self._records[kind]:
            raise not_found(f"{key} is not among the {kind}")
        return self._records[kind][key]

    def query(self, kind, request):
        self._catch_up()
        page = request.get("page", {})
        if "before" in page:
            raise unsupported("paging backwards")
        found = self._select(kind, request.get("filter", {}))
        after = json.loads(base64.b64decode(page["after"])) if "after" in page else []
        ranked = sorted((_rank(key, each, request.get("sort", ())), each) for key, each in found)
        rest = [(rank, record) for rank, record in ranked if rank > after]
        shown = rest[page.get("from", 0) :][: page.get("limit", DEFAULT_LIMIT)]
        return {
            "items": [record for _, record in shown],
            "page": {
                "totalItems": min(len(found), MOST_COUNTED),
                "hasMoreTotalItems": len(found) > MOST_COUNTED,
                "startCursor": _cursor(shown[0][0]) if shown else None,
                "endCursor": _cursor(shown[-1][0]) if shown else None,
            },
        }

    def element_statistics(self, definition, filters):
        """An element with an incident counts as that, and not as active."""
        self._catch_up()
        wanted = filters | {"processDefinitionKey": definition}
        instances = {key for key, _ in self._select("process-instances", wanted)}
        counts = defaultdict(lambda: dict.fromkeys((*_COUNTED_AS.values(), "incidents"), 0))
        for element in self._records["element-instances"].values():
            if element["processInstanceKey"] in instances and element["type"] != "PROCESS":
                column = "incidents" if element["hasIncident"] else _COUNTED_AS[element["state"]]
                counts[element["elementId"]][column] += 1
        return {"items": [{"elementId": element, **each} for element, each in counts.items()]}

    def forget(self, instance):
        """What the clean-up of history does to an instance that has ended."""
        self._catch_up()
        for records in self._records.values():
            for key, record in list(records.items()):
                if record.get("processInstanceKey") == instance:
                    del records[key]

    def _select(self, kind, filters):
        found = self._records[kind].items()
        filters = dict(filters)
        parts = [("variables", variable) for variable in filters.pop("variables", ())]
        if kind == "process-instances" and (asked := filters.keys() & _OF_ELEMENTS.keys()):
            parts.append(("element-instances", {_OF_ELEMENTS[f]: filters.pop(f) for f in asked}))
        for part in parts:
            owners = {record["processInstanceKey"] for _, record in self._select(*part)}
            found = [(key, record) for key, record in found if key in owners]
        for name, wanted in filters.items():
            found = [(key, record) for key, record in found if _matches(record, name, wanted)]
        return found

    def _catch_up(self):
        horizon = time.monotonic() - self.lag
        while self._on_the_way and self._on_the_way[0][0] <= horizon:
            _, kind, key, record = self._on_the_way.popleft()
            self._records[kind][key] = record


def _rank(key, record, sort):
    """A record's place in the result. Its key breaks ties."""
    if any(by["field"] not in ("creationDate", "startDate") for by in sort):
        raise unsupported(f"the order {sort}")
    signs = [(-1 if by.get("order") == "DESC" else 1, by["field"]) for by in sort]
    return [*(sign * _moment(record[field]).timestamp() for sign, field in signs), int(key)]


def _cursor(rank):
    return base64.b64encode(json.dumps(rank).encode()).decode()


def _moment(text):
    if not re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", str(text)):
        raise unsupported(f"comparing with {text}, which is no RFC 3339 time")
    return datetime.fromisoformat(text)


def _matches(record, name, wanted):
    operators = wanted if isinstance(wanted, dict) else {"$eq": wanted}
    # The Java client sends an empty list for each condition that it does not use.
    if not (operators := {sign: operand for sign, operand in operators.items() if operand != []}):
        return True
    if name not in record or not operators.keys() <= _OPERATORS.keys():
        raise unsupported(f"the filter {name}: {wanted}")
    if name == "tags":
        return set(wanted) <= set(record[name])
    return all(_OPERATORS[sign](record[name], operand) for sign, operand in operators.items())
