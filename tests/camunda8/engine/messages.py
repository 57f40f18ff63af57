"""Published messages, their buffer, and the elements and start events that wait for them."""

from collections import defaultdict
from dataclasses import dataclass, field

from camunda8.engine.clock import timestamp
from camunda8.engine.rejections import Rejection


@dataclass(eq=False)
class Message:
    key: str
    id: str | None
    variables: dict
    starts: list  # The definitions that listened when it came: a later deployment is too late.
    reached: set = field(default_factory=set)

    def claim(self, definition):
        """A message correlates once for each process id."""
        is_first = definition.process.id not in self.reached
        self.reached.add(definition.process.id)
        return is_first


class Subscription:
    """Stands in `queue` until it is closed, or its node is terminated."""

    def __init__(self, queue, node, event, address, deliver):
        self.definition = node.instance.definition
        self._deliver = deliver
        self._queue = queue
        self._node = node
        self._cluster = node.instance.cluster
        self._key = self._cluster.new_key()
        self._fields = node.describe() | {
            "elementId": event.id,
            "messageName": address[1],
            "correlationKey": address[2],
        }
        queue.append(self)
        node.on_termination[self] = self.close
        self._export("CREATED")

    def deliver(self, message):
        correlation = {
            "subscriptionKey": self._key,
            "messageKey": message.key,
            "partitionId": 1,
            "correlationTime": timestamp(),
        }
        self._cluster.search.export(
            "correlated-message-subscriptions", self._cluster.new_key(), self._fields | correlation
        )
        self._deliver(message.variables)

    def close(self, state="DELETED"):
        self._queue.remove(self)
        del self._node.on_termination[self]
        self._export(state)

    def _export(self, state):
        own = {
            "messageSubscriptionKey": self._key,
            "messageSubscriptionState": state,
            "lastUpdatedDate": timestamp(),
        }
        self._cluster.search.export("message-subscriptions", self._key, self._fields | own)


class Messages:
    """An address is (tenant, name, correlation key)."""

    def __init__(self, cluster):
        self._cluster = cluster
        # Both by address, oldest first.
        self._buffered = defaultdict(list)
        self._waiting = defaultdict(list)
        self._started = {}  # Running instance -> the address and process id that it occupies.

    def publish(self, tenant, request):
        address = (tenant, request["name"], request.get("correlationKey", ""))
        starts = self._cluster.deployments.started_by(tenant, request["name"])
        key = self._cluster.new_key()
        message = Message(key, request.get("messageId"), request.get("variables", {}), starts)
        buffered = self._buffered[address]
        if message.id and any(other.id == message.id for other in buffered):
            raise Rejection(409, "ALREADY_EXISTS", f"message {message.id} is still buffered")
        for subscription in list(self._waiting[address]):
            if message.claim(subscription.definition):
                subscription.deliver(message)
        self._start(address, message)
        if (time_to_live := request.get("timeToLive", 0)) > 0:
            buffered.append(message)
            self._cluster.clock.after(time_to_live, lambda: buffered.remove(message))
        return key

    def receive(self, node, address):
        """Waits for a message, unless one is buffered, and returns its variables."""

        def deliver(variables):
            subscription.close("CORRELATED")
            self._cluster.execution.resume(node, variables)

        subscription = Subscription(self._waiting[address], node, node.element, address, deliver)
        for message in self._buffered[address]:
            if message.claim(node.instance.definition):
                subscription.deliver(message)
                break
        return (yield)

    def listen(self, node, event, address, deliver):
        """Delivers every message, the buffered ones first, until the subscription is closed."""
        subscription = Subscription(self._waiting[address], node, event, address, deliver)
        for message in self._buffered[address]:
            if message.claim(node.instance.definition):
                subscription.deliver(message)
        return subscription

    def instance_ended(self, instance):
        """A buffered start message may have waited for this."""
        if instance in self._started:
            address, _ = self._started.pop(instance)
            for message in self._buffered[address]:
                self._start(address, message)

    def _start(self, address, message):
        """A correlation key that is not empty allows one running instance of each process."""
        for definition in message.starts:
            place = (address, definition.process.id)
            if place not in self._started.values() and message.claim(definition):
                instance = self._cluster.execution.start(definition, message.variables, [], None)
                if address[2]:
                    self._started[instance] = place
