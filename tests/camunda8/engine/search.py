"""The search index, which learns of each change only after a lag."""

import base64
import time
from collections import defaultdict, deque

from camunda8.engine.rejections import not_found, unsupported

DEFAULT_LIMIT = 100
MOST_COUNTED = 10_000
_OPERATORS = {
    "$eq": lambda value, wanted: value == wanted,
    "$neq": lambda value, wanted: value != wanted,
    "$in": lambda value, wanted: value in wanted,
    "$notIn": lambda value, wanted: value not in wanted,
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
        if request.get("sort") or "before" in page:
            raise unsupported("sorting, or paging backwards")
        found = self._records[kind].items()
        filters = dict(request.get("filter", {}))
        for variable in filters.pop("variables", ()):
            owners = self._instances_with(variable)
            found = [(key, record) for key, record in found if key in owners]
        for name, wanted in filters.items():
            found = [(key, record) for key, record in found if _matches(record, name, wanted)]
        after = int(base64.b64decode(page["after"])) if "after" in page else 0
        rest = sorted((int(key), record) for key, record in found if int(key) > after)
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

    def _instances_with(self, variable):
        return {
            record["processInstanceKey"]
            for record in self._records["variables"].values()
            if all(_matches(record, field, wanted) for field, wanted in variable.items())
        }

    def _catch_up(self):
        horizon = time.monotonic() - self.lag
        while self._on_the_way and self._on_the_way[0][0] <= horizon:
            _, kind, key, record = self._on_the_way.popleft()
            self._records[kind][key] = record


def _cursor(key):
    return base64.b64encode(str(key).encode()).decode()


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
