"""Reads Zeebe BPMN. What the stand-in could not run faithfully is refused at deployment."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from camunda8.engine import feel
from camunda8.engine.rejections import invalid_argument, unsupported

_NAMESPACES = {
    "": "http://www.omg.org/spec/BPMN/20100524/MODEL",
    "zeebe": "http://camunda.org/schema/zeebe/1.0",
}
_WITHOUT_BEHAVIOUR = {
    "association",
    "documentation",
    "extensionElements",
    "incoming",
    "laneSet",
    "multiInstanceLoopCharacteristics",
    "outgoing",
    "sequenceFlow",
    "textAnnotation",
}
# (tag, event definition) -> kind
_KINDS = {
    ("process", None): "scope",
    ("subProcess", None): "scope",
    ("startEvent", None): "start",
    ("startEvent", "error"): "error_start",
    ("startEvent", "message"): "message_start",
    ("boundaryEvent", "error"): "error_boundary",
    ("boundaryEvent", "message"): "message_boundary",
    ("endEvent", None): "pass",
    ("endEvent", "error"): "error_end",
    ("task", None): "pass",
    ("intermediateThrowEvent", None): "pass",
    ("intermediateCatchEvent", "message"): "receive",
    ("intermediateCatchEvent", "timer"): "timer",
    ("receiveTask", None): "receive",
    ("serviceTask", None): "job",
    ("sendTask", None): "job",
    ("userTask", None): "user_task",
    ("callActivity", None): "call",
    ("exclusiveGateway", None): "choice",
    ("parallelGateway", None): "parallel",
}
_STARTS = ("start", "error_start", "message_start")
_LISTENER_EVENTS = {"start", "end", "creating", "completing"}


class JobDefinition:
    def __init__(self, node):
        self.type = feel.parse(node.get("type"))
        self.retries = feel.parse(node.get("retries", "3"))


class MultiInstance:
    def __init__(self, node):
        if node.get("isSequential") == "true" or _find(node, "completionCondition") is not None:
            raise unsupported("sequential multi-instance, or a completion condition")
        loop = _required(node, "loopCharacteristics")
        self.input_collection = feel.parse(loop.get("inputCollection"))
        self.input_element = loop.get("inputElement")
        self.output_collection = loop.get("outputCollection")
        self.output_element = feel.parse(loop.get("outputElement", "=null"))
        self.output_variable = loop.get("outputElement", "").lstrip("= ").partition(".")[0]


@dataclass(eq=False)
class Flow:
    id: str
    target: Element
    condition: object


class Element:
    """A process or a flow node. `shared` holds the file's errors and messages by id."""

    def __init__(self, node, shared):
        self.id = node.get("id")
        self.name = node.get("name")
        self.incoming, self.outgoing, self.boundaries, self.children = [], [], [], []
        self.message_events = {}  # Those that listen while this runs -> what each one activates.
        self.interrupts = "false" not in (node.get("cancelActivity"), node.get("isInterrupting"))
        self.default_flow = node.get("default")
        self.is_event_subprocess = node.get("triggeredByEvent") == "true"
        self.headers = {
            header.get("key"): header.get("value")
            for header in _extensions(node, "taskHeaders/zeebe:header")
        }
        self.inputs = _mappings(node, "input")
        self.outputs = _mappings(node, "output")
        self.listeners = _listeners(node)
        loop = _find(node, "multiInstanceLoopCharacteristics")
        self.multi_instance = None if loop is None else MultiInstance(loop)

        event = next((child for child in node if _tag(child).endswith("EventDefinition")), None)
        trigger = None if event is None else _tag(event).removesuffix("EventDefinition")
        self.kind = _KINDS.get((_tag(node), trigger))
        self.type = re.sub("(?=[A-Z])", "_", _tag(node)).upper()
        match self.kind:
            case None:
                raise unsupported(f"the {_tag(node)} {self.id}")
            case "scope":
                tags = _extensions(node, "versionTag")
                self.version_tag = tags[0].get("value") if tags else None
                self._read_children(node, shared)
            case "job":
                self.job = JobDefinition(_required(node, "taskDefinition"))
            case "user_task" if not _extensions(node, "userTask"):
                raise unsupported(f"{self.id}, a user task without zeebe:userTask")
            case "call":
                called = _required(node, "calledElement")
                self.called_process = feel.parse(called.get("processId"))
                self.passes_variables = called.get("propagateAllParentVariables") != "false"
                self.takes_variables = called.get("propagateAllChildVariables") != "false"
            case "receive" | "message_start" | "message_boundary":
                message = shared[(node if event is None else event).get("messageRef")]
                self.message_name = feel.parse(message.get("name"))
                if self.kind != "message_start" or not self.interrupts:
                    subscription = _required(message, "subscription")
                    self.correlation_key = feel.parse(subscription.get("correlationKey"))
            case "timer":
                duration = event.findtext("timeDuration", "", _NAMESPACES).strip()
                if not (seconds := re.fullmatch(r"PT(\d+(?:\.\d+)?)S", duration)):
                    raise unsupported(f"{self.id}, a timer that is not a number of seconds")
                self.milliseconds = 1000 * float(seconds[1])
            case "error_start" | "error_boundary" | "error_end":
                reference = event.get("errorRef")
                self.error_code = shared[reference].get("errorCode") if reference else None

    @property
    def start_event(self):
        return next(child for child in self.children if child.kind in _STARTS)

    def _listen(self, event, target):
        if event.interrupts or self.multi_instance:
            raise unsupported(f"{event.id}, a message that interrupts or is on a multi-instance")
        self.message_events[event] = target

    def _read_children(self, node, shared):
        nodes = [child for child in node if _tag(child) not in _WITHOUT_BEHAVIOUR]
        children = {child.get("id"): Element(child, shared) for child in nodes}
        self.children = list(children.values())
        if not (starts := sum(child.kind in _STARTS for child in self.children)):
            raise invalid_argument(f"{self.id} has no start event")
        if starts > 1:
            raise unsupported(f"the several start events of {self.id}")
        for child in self.children:
            if child.is_event_subprocess and child.start_event.kind == "message_start":
                self._listen(child.start_event, child)
        for child in node.findall("boundaryEvent", _NAMESPACES):
            activity, event = children[child.get("attachedToRef")], children[child.get("id")]
            if event.kind == "message_boundary":
                activity._listen(event, event)
            else:
                activity.boundaries.append(event)
        for child in node.findall("sequenceFlow", _NAMESPACES):
            condition = child.findtext("conditionExpression", "=true", _NAMESPACES).strip()
            flow = Flow(child.get("id"), children[child.get("targetRef")], feel.parse(condition))
            children[child.get("sourceRef")].outgoing.append(flow)
            flow.target.incoming.append(flow)


def read_processes(name, content):
    if not name.endswith((".bpmn", ".xml")):
        raise unsupported(f"resources other than BPMN, such as {name}")
    try:
        root = ElementTree.fromstring(content)
        shared = {node.get("id"): node for node in root}
        nodes = root.findall("process[@isExecutable='true']", _NAMESPACES)
        processes = [Element(node, shared) for node in nodes]
    except ElementTree.ParseError as error:
        raise invalid_argument(f"{name} is not XML: {error}") from None
    except KeyError as error:
        raise invalid_argument(f"{name} refers to {error}, which it does not define") from None
    if not processes:
        raise invalid_argument(f"{name} has no executable process")
    return processes


def _tag(node):
    return node.tag.rpartition("}")[2]


def _find(node, path):
    return node.find(path, _NAMESPACES)


def _extensions(node, path):
    return node.findall(f"extensionElements/zeebe:{path}", _NAMESPACES)


def _required(node, name):
    if not (found := _extensions(node, name)):
        raise invalid_argument(f"{node.get('id', _tag(node))} needs a zeebe:{name}")
    return found[0]


def _mappings(node, direction):
    mappings = _extensions(node, f"ioMapping/zeebe:{direction}")
    if any("." in mapping.get("target") for mapping in mappings):
        raise unsupported(f"the nested mapping target of {node.get('id')}")
    return {mapping.get("target"): feel.parse(mapping.get("source")) for mapping in mappings}


def _listeners(node):
    listeners = {event: [] for event in _LISTENER_EVENTS}
    for path in ("executionListeners/zeebe:executionListener", "taskListeners/zeebe:taskListener"):
        for listener in _extensions(node, path):
            if (event := listener.get("eventType")) not in listeners:
                raise unsupported(f"{event} listeners")
            listeners[event].append(JobDefinition(listener))
    return listeners
