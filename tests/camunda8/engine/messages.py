"""Published messages, their buffer, and the elements that wait for them."""

from collections import defaultdict
from dataclasses import dataclass, field

from camunda8.engine.rejections import Rejection


@dataclass(eq=False)
class Message:
    id: str | None
    variables: dict
    reached: set = field(default_factory=set)

    def claim(self, node):
        """A message correlates once for each process id."""
        process_id = node.instance.definition.process.id
        is_first = process_id not in self.reached
        self.reached.add(process_id)
        return is_first


class Messages:
    def __init__(self, cluster):
        self._cluster = cluster
        # Both by (tenant, name, correlation key), oldest first.
        self._buffered = defaultdict(list)
        self._waiting = defaultdict(list)

    def publish(self, tenant, request):
        address = (tenant, request["name"], request.get("correlationKey", ""))
        message = Message(request.get("messageId"), request.get("variables", {}))
        buffered = self._buffered[address]
        if message.id and any(other.id == message.id for other in buffered):
            raise Rejection(409, "ALREADY_EXISTS", f"message {message.id} is still buffered")
        for node in list(self._waiting[address]):
            if message.claim(node):
                node.on_termination.pop(address)()
                self._cluster.execution.resume(node, message.variables)
        if (time_to_live := request.get("timeToLive", 0)) > 0:
            buffered.append(message)
            self._cluster.clock.after(time_to_live, lambda: buffered.remove(message))
        return self._cluster.new_key()

    def receive(self, node, name, correlation_key):
        """Waits for a message, unless one is buffered, and returns its variables."""
        address = (node.instance.definition.tenant, name, correlation_key)
        for message in self._buffered[address]:
            if message.claim(node):
                return message.variables
        self._waiting[address].append(node)
        node.on_termination[address] = lambda: self._waiting[address].remove(node)
        return (yield)
