"""Runs processes. Each element instance is a generator, which yields when it has to wait."""

from collections import deque
from functools import partial

from camunda8.engine.clock import timestamp
from camunda8.engine.instances import ElementInstance, ProcessInstance
from camunda8.engine.rejections import invalid_state, not_found


class Execution:
    def __init__(self, cluster):
        self._cluster = cluster
        self._running = {}
        self._agenda = deque()

    def start(self, definition, variables, tags, business_id, caller=None):
        instance = ProcessInstance(self._cluster, definition, caller, tags, business_id)
        process = ElementInstance(instance, definition.process, caller)
        process.set_local(variables)
        self._running[instance.key] = process
        self._launch(process, self._perform(process))
        return instance

    def cancel(self, key):
        process = self._find(key)
        if process.parent:
            raise invalid_state(f"process instance {key} was called by another; cancel its root")
        self._terminate(process)

    def set_variables(self, key, variables):
        """Of a process instance; the real endpoint also takes the key of an element within."""
        self._find(key).set_local(variables)

    def resume(self, node, value=None):
        self._agenda.append((node, value))

    def run(self):
        """Moves everything on until it waits."""
        while self._agenda:
            node, value = self._agenda.popleft()
            if node.steps:
                try:
                    node.steps.send(value)
                except StopIteration:
                    node.steps = None

    def throw(self, node, code, variables):
        """Hands a BPMN error to the nearest catcher, in callers too; False if there is none."""
        while node:
            element = node.element
            if not (node.is_loop or node.interrupted):
                starts = {c.start_event: c for c in element.children if c.is_event_subprocess}
                if start := _catcher(starts, code):
                    node.interrupted = True
                    node.waiting_at_joins.clear()
                    for child in list(node.children.values()):
                        self._terminate(child)
                    self._enter(node, starts[start], variables)
                    return True
            is_round = element.multi_instance and not node.is_loop
            if not is_round and (boundary := _catcher(element.boundaries, code)):
                self._terminate(node)
                self._enter(node.parent, boundary, variables)
                return True
            node = node.parent
        return False

    def _find(self, key):
        if key not in self._running:
            raise not_found(f"no process instance {key} is running")
        return self._running[key]

    def _launch(self, node, work):
        node.steps = self._live(node, work)
        self.resume(node)

    def _enter(self, scope, element, payload=None):
        is_loop = element.multi_instance is not None
        node = ElementInstance(scope.instance, element, scope, is_loop=is_loop)
        self._launch(node, self._loop(node) if is_loop else self._perform(node, payload))

    def _live(self, node, work):
        flows = yield from work
        parent = node.parent
        self._remove(node, "COMPLETED")
        for flow in flows:
            self._take(parent, flow)
        if parent and not parent.children and not parent.waiting_at_joins.total():
            self.resume(parent, node.variables)

    def _take(self, scope, flow):
        if flow.target.kind == "parallel":
            scope.waiting_at_joins[flow] += 1
            if not all(scope.waiting_at_joins[other] for other in flow.target.incoming):
                return
            scope.waiting_at_joins.subtract(flow.target.incoming)
        self._enter(scope, flow.target)

    def _terminate(self, node):
        for child in list(node.children.values()):
            self._terminate(child)
        for undo in list(node.on_termination.values()):
            undo()
        node.steps = None
        self._remove(node, "TERMINATED")

    def _remove(self, node, state):
        node.export(state=state, endDate=timestamp())
        if node.parent:
            del node.parent.children[node.key]
        if node.is_process:
            del self._running[node.key]
            node.instance.export(state=state, endDate=timestamp())
            self._cluster.messages.instance_ended(node.instance)

    def _perform(self, node, payload=None):
        """One element from its input mappings to its end listeners; returns the flows to take."""
        element = node.element
        outer = node if element.multi_instance or node.is_process else node.scope
        node.set_local(_mapped(element.inputs, node))
        for listener in element.listeners["start"]:
            node.set_local((yield from self._listen(node, listener, "START")))
        subscriptions = []
        for event, target in element.message_events.items():
            scope = node if target.is_event_subprocess else node.parent
            address = yield from self._address(node, event)
            activate = partial(self._enter, scope, target)
            subscriptions.append(self._cluster.messages.listen(node, event, address, activate))
        result = (yield from self._work(node, payload)) or {}
        for subscription in subscriptions:
            subscription.close()
        if element.outputs:
            node.set_local(result)
            outer.propagate(_mapped(element.outputs, node))
        else:
            node.propagate(result)
        for listener in element.listeners["end"]:
            outer.propagate((yield from self._listen(node, listener, "END")))
        if element.kind == "choice" and element.outgoing:
            return (yield from self._insist(node, "CONDITION_ERROR", "a flow to take", _choose))
        return element.outgoing

    def _address(self, node, event):
        find = partial(_correlation_key, event)
        key = yield from self._insist(node, "EXTRACT_VALUE_ERROR", "a correlation key", find)
        return node.instance.definition.tenant, event.message_name(node.visible), key

    def _listen(self, node, listener, event):
        completion = yield from self._cluster.jobs.run(node, listener, "EXECUTION_LISTENER", event)
        return completion.get("variables") or {}

    def _work(self, node, payload):
        """What is particular to the element's kind; returns the variables that it produced."""
        element = node.element
        match element.kind:
            case "scope":
                self._enter(node, element.start_event, payload)
                yield
            case "job":
                return (yield from self._cluster.jobs.run(node, element.job)).get("variables")
            case "user_task":
                return (yield from self._cluster.user_tasks.run(node))
            case "receive":
                address = yield from self._address(node, element)
                return (yield from self._cluster.messages.receive(node, address))
            case "timer":
                self._cluster.clock.after(element.milliseconds, partial(self._ring, node))
                yield
            case "call":
                return (yield from self._call(node))
            case "error_end":
                yield from self._insist(
                    node,
                    "UNHANDLED_ERROR_EVENT",
                    f"a catcher for the error {element.error_code}",
                    lambda node: self.throw(node, element.error_code, {}) or None,
                )
                yield  # Catching the error has terminated this element.
            case _:
                return payload
        return None

    def _ring(self, timer):
        self.resume(timer)
        self.run()

    def _call(self, node):
        element, instance = node.element, node.instance

        def find(node):
            process_id = element.called_process(node.visible)
            return self._cluster.deployments.find(instance.definition.tenant, process_id)

        definition = yield from self._insist(node, "CALLED_ELEMENT_ERROR", "the process", find)
        variables = node.visible if element.passes_variables else node.variables
        self.start(definition, variables, [], instance.business_id, caller=node)
        results = yield
        return results if element.takes_variables or element.outputs else None

    def _loop(self, body):
        loop = body.element.multi_instance
        items = yield from self._insist(body, "EXTRACT_VALUE_ERROR", "a list", _input_collection)
        results = [None] * len(items)
        for index, item in enumerate(items):
            node = ElementInstance(body.instance, body.element, body)
            self._launch(node, self._round(node, index, item, results))
        if items:
            yield
        if loop.output_collection:
            body.propagate({loop.output_collection: results})
        return body.element.outgoing

    def _round(self, node, index, item, results):
        loop = node.element.multi_instance
        if loop.output_variable.isidentifier():
            node.set_local({loop.output_variable: None})
        if loop.input_element:
            node.set_local({loop.input_element: item})
        node.set_local({"loopCounter": index + 1})
        yield from self._perform(node)
        results[index] = loop.output_element(node.visible)
        return []

    def _insist(self, node, error_type, wanted, find):
        """Returns what `find` finds, with an incident each time that it finds nothing."""
        while (found := find(node)) is None:
            message = f"{node.element.id} cannot find {wanted}"
            self._cluster.incidents.create(node, error_type, message, lambda: self.resume(node))
            yield
        return found


def _mapped(mappings, node):
    return {target: source(node.visible) for target, source in mappings.items()}


def _catcher(events, code):
    """An event that names the code goes before one that catches everything."""
    errors = [event for event in events if event.kind != "message_start"]
    return next((e for wanted in (code, None) for e in errors if e.error_code == wanted), None)


def _choose(node):
    default = node.element.default_flow
    for flow in sorted(node.element.outgoing, key=lambda flow: flow.id == default):
        holds = flow.condition(node.visible)
        if holds is not False:
            return [flow] if holds is True else None
    return None


def _correlation_key(event, node):
    key = event.correlation_key(node.visible)
    return str(key) if type(key) in (str, int) else None


def _input_collection(node):
    items = node.element.multi_instance.input_collection(node.visible)
    return items if isinstance(items, list) else None
