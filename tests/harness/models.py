"""A compact builder of BPMN models, for either dialect.

    Process("order", [
        Task("reserve", catch={"NO_STOCK": [UserTask("call_customer")]}),
        Parallel([[Task("charge")], [Task("pack")]]),
    ]).xml("camunda7")

A list of steps runs in order. `catch` maps a BPMN error code (None for any) to the steps that
follow it, and `on_message` does so for messages that do not interrupt. On Camunda 8 a message's
correlation key is the variable `key`. Elements without an `id` are named after their kind: task1,
task2, call1... `listeners` maps an event to a job type, on Camunda 8 only.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

Dialect = Literal["camunda7", "camunda8"]
Steps = Sequence["Step"]
Catchers = Mapping[str | None, Steps]
Listeners = Mapping[str, Steps]

_NAMESPACES = {
    "camunda7": {"xmlns:camunda": "http://camunda.org/schema/1.0/bpmn"},
    "camunda8": {"xmlns:zeebe": "http://camunda.org/schema/zeebe/1.0"},
}


@dataclass(frozen=True)
class Task:
    """A service task. With `each`, it runs in parallel for every `item` from 0 to each - 1."""

    job_type: str
    _: KW_ONLY
    id: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    priority: int | None = None
    each: int | None = None
    catch: Catchers = field(default_factory=dict)
    listeners: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UserTask:
    """`on_message` is on its boundary."""

    id: str
    on_message: Listeners = field(default_factory=dict)
    listeners: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Receive:
    """Waits for a message, at an intermediate catch event or in a receive task."""

    message: str
    as_task: bool = False


@dataclass(frozen=True)
class Timer:
    seconds: float


@dataclass(frozen=True)
class Call:
    """A call activity that hands on its variables and business key, unless it is `bare`."""

    process: str
    catch: Catchers = field(default_factory=dict)
    bare: bool = False


@dataclass(frozen=True)
class Subprocess:
    """`catch` is on its boundary; `handle` gives it event subprocesses."""

    steps: Steps
    catch: Catchers = field(default_factory=dict)
    handle: Catchers = field(default_factory=dict)


@dataclass(frozen=True)
class Parallel:
    branches: Sequence[Steps]


@dataclass(frozen=True)
class Fork:
    """Sets `steps` off on a path of their own, and goes on at once."""

    steps: Steps


@dataclass(frozen=True)
class Choice:
    """Takes `then` if the Boolean `variable` is true. The engine fails if there is none."""

    variable: str
    then: Steps
    otherwise: Steps = ()


@dataclass(frozen=True)
class Loop:
    """Runs `steps`, and again as long as the Boolean `variable` is true after them."""

    variable: str
    steps: Steps


Step = Task | UserTask | Receive | Timer | Call | Subprocess | Parallel | Fork | Choice | Loop


@dataclass(frozen=True)
class Process:
    """`retries` is for all its tasks on Camunda 8. On Camunda 7 the worker keeps that count.

    `handle` and `on_message` give it event subprocesses.
    """

    key: str
    steps: Steps
    _: KW_ONLY
    handle: Catchers = field(default_factory=dict)
    on_message: Listeners = field(default_factory=dict)
    start_message: str | None = None
    version_tag: str | None = None
    retries: int = 3

    def xml(self, dialect: Dialect) -> bytes:
        return _Writer(dialect, self.retries).document(self)


class _Writer:
    def __init__(self, dialect: Dialect, retries: int) -> None:
        self.retries = str(retries)
        self.zeebe = dialect == "camunda8"
        self.counts: Counter[str] = Counter()
        self.root = Element(
            "definitions",
            {"xmlns": "http://www.omg.org/spec/BPMN/20100524/MODEL", **_NAMESPACES[dialect]},
            id="definitions",
            targetNamespace="urn:lockstep",
        )

    def document(self, model: Process) -> bytes:
        process = SubElement(self.root, "process", id=model.key, isExecutable="true")
        if not self.zeebe:
            process.set("camunda:historyTimeToLive", "1")
        if model.version_tag and self.zeebe:
            self.extend(process, "zeebe:versionTag", value=model.version_tag)
        elif model.version_tag:
            process.set("camunda:versionTag", model.version_tag)
        start = self.fill(process, model.steps, model.handle)
        if model.start_message:
            self.catch_message(start, model.start_message, correlated=False)
        for name, handling in model.on_message.items():
            start = self.event_subprocess(process, handling)
            start.set("isInterrupting", "false")
            self.catch_message(start, name)
        indent(self.root)
        return bytes(tostring(self.root, encoding="utf-8", xml_declaration=True))

    def add(self, scope: Element, tag: str, kind: str, id: str | None = None) -> Element:
        self.counts[kind] += 1
        return SubElement(scope, tag, id=id or f"{kind}{self.counts[kind]}")

    def extend(self, element: Element, tag: str, **attributes: str) -> Element:
        extensions = element.find("extensionElements")
        if extensions is None:
            extensions = SubElement(element, "extensionElements")
        return SubElement(extensions, tag, attributes)

    def connect(self, scope: Element, source: Element, target: Element) -> Element:
        flow = self.add(scope, "sequenceFlow", "flow")
        flow.attrib.update(sourceRef=source.attrib["id"], targetRef=target.attrib["id"])
        self.refer(source, "outgoing", flow)
        self.refer(target, "incoming", flow)
        return flow

    def refer(self, node: Element, direction: str, flow: Element) -> None:
        """Camunda 8 validates a node by the flows that it lists, in the schema's order."""
        reference = Element(direction)
        reference.text = flow.attrib["id"]
        earlier = ("extensionElements", "incoming", direction)
        node.insert(sum(child.tag in earlier for child in node), reference)

    def listen(self, element: Element, tag: str, listeners: Mapping[str, str]) -> None:
        if listeners:
            group = self.extend(element, f"{tag}s")
            for event, job_type in listeners.items():
                SubElement(group, tag, eventType=event, type=job_type, retries=self.retries)

    def fill(self, scope: Element, steps: Steps, handle: Catchers = {}) -> Element:
        """Return the start event."""
        start = self.add(scope, "startEvent", "start")
        self.finish(scope, start, steps)
        for code, handling in handle.items():
            self.catch_error(self.event_subprocess(scope, handling), code)
        return start

    def event_subprocess(self, scope: Element, steps: Steps) -> Element:
        """Return the start event."""
        handler = self.add(scope, "subProcess", "handler")
        handler.set("triggeredByEvent", "true")
        return self.fill(handler, steps)

    def boundary(self, scope: Element, activity: Element, following: Steps) -> Element:
        event = self.add(scope, "boundaryEvent", "boundary")
        event.set("attachedToRef", activity.attrib["id"])
        self.finish(scope, event, following)
        return event

    def finish(self, scope: Element, source: Element, steps: Steps) -> None:
        self.chain(scope, source, steps, self.add(scope, "endEvent", "end"))

    def chain(self, scope: Element, source: Element, steps: Steps, target: Element) -> Element:
        """Lead from `source` through `steps` to `target`, and return the first flow."""
        flows = []
        for step in steps:
            entrance, exit = self.step(scope, step)
            flows.append(self.connect(scope, source, entrance))
            source = exit
        flows.append(self.connect(scope, source, target))
        return flows[0]

    def step(self, scope: Element, step: Step) -> tuple[Element, Element]:
        match step:
            case Parallel():
                return self.parallel(scope, step)
            case Fork():
                fork = self.add(scope, "parallelGateway", "fork")
                self.finish(scope, fork, step.steps)
                return fork, fork
            case Choice():
                return self.choice(scope, step)
            case Loop():
                return self.loop(scope, step)
            case UserTask():
                activity = self.user_task(scope, step)
                return activity, activity
            case Receive():
                activity = self.receive(scope, step)
                return activity, activity
            case Timer():
                event = self.add(scope, "intermediateCatchEvent", "timer")
                definition = SubElement(event, "timerEventDefinition")
                SubElement(definition, "timeDuration").text = f"PT{step.seconds:g}S"
                return event, event
            case Task():
                activity = self.add(scope, "serviceTask", "task", step.id)
                (self.zeebe_task if self.zeebe else self.external_task)(activity, step)
            case Call():
                activity = self.call(scope, step)
            case Subprocess():
                activity = self.add(scope, "subProcess", "subprocess")
                self.fill(activity, step.steps, step.handle)
        for code, following in step.catch.items():
            self.catch_error(self.boundary(scope, activity, following), code)
        return activity, activity

    def parallel(self, scope: Element, step: Parallel) -> tuple[Element, Element]:
        fork, join = (self.add(scope, "parallelGateway", kind) for kind in ("fork", "join"))
        for branch in step.branches:
            self.chain(scope, fork, branch, join)
        return fork, join

    def choice(self, scope: Element, step: Choice) -> tuple[Element, Element]:
        split, merge = (self.add(scope, "exclusiveGateway", kind) for kind in ("split", "merge"))
        self.require(self.chain(scope, split, step.then, merge), step.variable)
        split.set("default", self.chain(scope, split, step.otherwise, merge).attrib["id"])
        return split, merge

    def loop(self, scope: Element, step: Loop) -> tuple[Element, Element]:
        top, split, out = (self.add(scope, "exclusiveGateway", k) for k in ("top", "split", "out"))
        self.chain(scope, top, step.steps, split)
        self.require(self.connect(scope, split, top), step.variable)
        split.set("default", self.connect(scope, split, out).attrib["id"])
        return top, out

    def require(self, flow: Element, variable: str) -> None:
        condition = SubElement(flow, "conditionExpression")
        condition.text = f"={variable}" if self.zeebe else f"${{{variable}}}"

    def user_task(self, scope: Element, step: UserTask) -> Element:
        element = self.add(scope, "userTask", "user", step.id)
        if self.zeebe:
            self.extend(element, "zeebe:userTask")
            self.listen(element, "zeebe:taskListener", step.listeners)
        for name, following in step.on_message.items():
            event = self.boundary(scope, element, following)
            event.set("cancelActivity", "false")
            self.catch_message(event, name)
        return element

    def receive(self, scope: Element, step: Receive) -> Element:
        if step.as_task:
            element = self.add(scope, "receiveTask", "receive")
            element.set("messageRef", self.message(step.message))
        else:
            element = self.add(scope, "intermediateCatchEvent", "receive")
            self.catch_message(element, step.message)
        return element

    def catch_message(self, event: Element, name: str, *, correlated: bool = True) -> None:
        SubElement(event, "messageEventDefinition", messageRef=self.message(name, correlated))

    def message(self, name: str, correlated: bool = True) -> str:
        message = self.add(self.root, "message", "message")
        message.set("name", name)
        if self.zeebe and correlated:
            self.extend(message, "zeebe:subscription", correlationKey="=key")
        return message.attrib["id"]

    def external_task(self, element: Element, task: Task) -> None:
        element.attrib.update({"camunda:type": "external", "camunda:topic": task.job_type})
        if task.priority is not None:
            element.set("camunda:taskPriority", str(task.priority))
        if task.headers:
            properties = self.extend(element, "camunda:properties")
            for name, value in task.headers.items():
                SubElement(properties, "camunda:property", name=name, value=value)
        if task.each:
            mapping = self.extend(element, "camunda:inputOutput")
            SubElement(mapping, "camunda:inputParameter", name="item").text = "${loopCounter}"
            loop = SubElement(element, "multiInstanceLoopCharacteristics")
            SubElement(loop, "loopCardinality").text = str(task.each)

    def zeebe_task(self, element: Element, task: Task) -> None:
        self.extend(element, "zeebe:taskDefinition", type=task.job_type, retries=self.retries)
        self.listen(element, "zeebe:executionListener", task.listeners)
        if task.headers:
            headers = self.extend(element, "zeebe:taskHeaders")
            for name, value in task.headers.items():
                SubElement(headers, "zeebe:header", key=name, value=value)
        if task.each:
            loop = SubElement(element, "multiInstanceLoopCharacteristics")
            items = f"={list(range(task.each))}"
            self.extend(
                loop, "zeebe:loopCharacteristics", inputCollection=items, inputElement="item"
            )

    def call(self, scope: Element, step: Call) -> Element:
        element = self.add(scope, "callActivity", "call")
        if self.zeebe:
            called = self.extend(element, "zeebe:calledElement", processId=step.process)
            called.set("propagateAllParentVariables", str(not step.bare).lower())
            return element
        element.set("calledElement", step.process)
        if not step.bare:
            self.extend(element, "camunda:in", variables="all")
            self.extend(element, "camunda:in", businessKey="#{execution.processBusinessKey}")
        return element

    def catch_error(self, event: Element, code: str | None) -> None:
        definition = SubElement(event, "errorEventDefinition")
        if code is not None:
            error = self.add(self.root, "error", "error")
            error.set("errorCode", code)
            definition.set("errorRef", error.attrib["id"])
        if not self.zeebe:
            definition.set("camunda:errorCodeVariable", "errorCode")
            definition.set("camunda:errorMessageVariable", "errorMessage")
