"""An engine in which instances 1 to N of one process run, each at one of three elements."""

import json
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.loopback import LoopbackServer, Request, json_reply
from harness.web import Reply

PROCESS = "fulfillment"
ELEMENTS = ("approve", "pack", "ship")


def _at(ids: list[str], element: str | None) -> list[str]:
    return [each for each in ids if element in (None, ELEMENTS[int(each) % len(ELEMENTS)])]


class Observed(LoopbackServer):
    """It keeps no state, so a request costs the same however many instances there are."""

    def __init__(self, instances: int) -> None:
        self.requests = 0
        self._instances = instances
        super().__init__()

    def answer(self, request: Request) -> Reply:
        self.requests += 1
        target = urlsplit(request.target)
        query = json.loads(request.body or "{}")
        if target.path.startswith("/v2/"):
            return json_reply(200, self._camunda8(target.path, query))
        return json_reply(200, self._camunda7(target.path, dict(parse_qsl(target.query)), query))

    def _page(self, first: int, size: int) -> list[str]:
        return [str(each) for each in range(first + 1, min(first + size, self._instances) + 1)]

    def _camunda7(self, path: str, page: dict[str, str], query: dict[str, Any]) -> object:
        if path == "/process-definition":
            return [{"key": PROCESS}]
        if path.endswith("/statistics"):
            return [{"id": element, "instances": 1} for element in ELEMENTS]
        if path != "/process-instance" or query.get("withIncident"):
            return []
        if "firstResult" in page:
            ids = self._page(int(page["firstResult"]), int(page["maxResults"]))
        else:
            ids = _at(query["processInstanceIds"], query.get("activityIdIn", [None])[0])
        return [{"id": each, "definitionId": "1"} for each in ids]

    def _camunda8(self, path: str, query: dict[str, Any]) -> object:
        if "/statistics/" in path:
            return {"items": [{"elementId": element, "active": 1} for element in ELEMENTS]}
        if path != "/v2/process-instances/search":
            return {"items": []}
        if "sort" in query:
            return {"items": [{"startDate": "2024-01-01T00:00:00Z"}]}
        wanted, page = query["filter"], query["page"]
        if "processInstanceKey" in wanted:
            ids = _at(wanted["processInstanceKey"]["$in"], wanted.get("elementId"))
        else:
            ids = self._page(int(page.get("after", 0)), page["limit"])
        items = [{"processInstanceKey": each, "processDefinitionKey": "1"} for each in ids]
        return {"items": items, "page": {"endCursor": ids[-1] if ids else None}}
