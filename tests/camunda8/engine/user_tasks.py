"""Zeebe user tasks and their creating and completing listeners."""

from camunda8.engine.clock import timestamp
from camunda8.engine.rejections import Rejection, invalid_state, not_found

GATEWAY_TIMEOUT_MS = 15_000
_CORRECTABLE = {
    "assignee": None,
    "candidateGroups": [],
    "candidateUsers": [],
    "dueDate": None,
    "followUpDate": None,
    "priority": 50,
}


class UserTasks:
    def __init__(self, cluster):
        self._cluster = cluster
        self._open = {}

    def run(self, node):
        """Creates a task, waits, and returns the variables that it was completed with."""
        key, definition = self._cluster.new_key(), node.instance.definition
        task = {
            **node.describe(),
            **_CORRECTABLE,
            **dict.fromkeys(("completionDate", "externalFormReference", "formKey")),
            "userTaskKey": key,
            "name": node.element.name,
            "processName": definition.process.name,
            "processDefinitionVersion": definition.version,
            "customHeaders": node.element.headers,
            "tags": node.instance.tags,
            "creationDate": timestamp(),
        }

        def end(state, **changes):
            del self._open[key], node.on_termination[key]
            self._move(task, state, **changes)

        self._open[key] = (node, task)
        node.on_termination[key] = lambda: end("CANCELED")
        yield from self._listen(node, task, "CREATING", "")
        while True:
            self._move(task, "CREATED")
            request = yield
            action = request.get("action") or "complete"
            if (yield from self._listen(node, task, "COMPLETING", action)):
                end("COMPLETED", completionDate=timestamp())
                return request.get("variables")

    def complete(self, key, request):
        """Answers only when the task's listeners have."""
        if key not in self._open:
            raise not_found(f"there is no user task {key}")
        node, task = self._open[key]
        if task["state"] != "CREATED":
            raise invalid_state(f"user task {key} is {task['state']}")
        self._cluster.execution.resume(node, request)
        self._cluster.execution.run()
        clock = self._cluster.clock
        if not clock.wait_for(lambda: task["state"] != "COMPLETING", GATEWAY_TIMEOUT_MS):
            raise Rejection(504, "DEADLINE_EXCEEDED", f"a listener blocks user task {key}")
        if task["state"] != "COMPLETED":
            raise invalid_state(f"the completion of user task {key} was denied or overtaken")

    def _listen(self, node, task, event, action):
        """Runs the event's listeners in turn; returns False if one denies it."""
        self._move(task, event)
        corrected = {}
        for listener in node.element.listeners[event.lower()]:
            shown = {
                **{name: task[name] for name in (*_CORRECTABLE, "userTaskKey", "formKey")},
                **corrected,
                "action": action,
                "changedAttributes": list(corrected),
            }
            jobs = self._cluster.jobs
            completion = yield from jobs.run(node, listener, "TASK_LISTENER", event, shown)
            result = completion.get("result") or {}
            if result.get("denied"):
                return False
            for name, value in (result.get("corrections") or {}).items():
                if value is not None:
                    corrected[name] = None if value == "" else value
        task.update(corrected)
        return True

    def _move(self, task, state, **changes):
        task.update(changes, state=state)
        self._cluster.search.export("user-tasks", task["userTaskKey"], task)
        self._cluster.clock.wake_waiters()
