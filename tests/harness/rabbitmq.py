"""The distribution's RabbitMQ on loopback, and its queues."""

import json
import logging
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import pika
from pika.exceptions import AMQPConnectionError

from harness.broker import PASSWORD, USER, Address, Mailbox, Message, Server
from harness.processes import LOOPBACK
from harness.waiting import wait_until

PROGRAM = "/usr/lib/rabbitmq/bin/rabbitmq-server"
OTHER_VHOST = "shop/floor 1"  # The only one open to USER. The user guest may use both.

_PERSISTENT = 2

# It logs seven errors for each knock at a broker that is still starting.
logging.getLogger("pika").setLevel(logging.CRITICAL)


class RabbitMQ(Server):
    """Its ports are "plain" and "tls"."""

    def __init__(self) -> None:
        super().__init__(["plain", "tls", "distribution", "epmd"])

    def _initialise(self) -> None:
        everything = dict.fromkeys(["configure", "read", "write"], ".*")
        grants = [("guest", "/"), ("guest", OTHER_VHOST), (USER, OTHER_VHOST)]
        definitions = {
            "vhosts": [{"name": "/"}, {"name": OTHER_VHOST}],
            "users": [
                {"name": name, "password": password, "tags": []}
                for name, password in [("guest", "guest"), (USER, PASSWORD)]
            ],
            "permissions": [{"user": user, "vhost": vhost, **everything} for user, vhost in grants],
        }
        (self.home / "definitions.json").write_text(json.dumps(definitions))
        (self.home / "plugins").write_text("[].\n")
        ports = self.address.ports
        (self.home / "rabbitmq.config").write_text(
            f"""[{{rabbit, [
                {{tcp_listeners, [{{"{LOOPBACK}", {ports["plain"]}}}]}},
                {{ssl_listeners, [{{"{LOOPBACK}", {ports["tls"]}}}]}},
                {{ssl_options, [
                    {{cacertfile, "{self.address.tls["ca_file"]}"}},
                    {{certfile, "{self._certificate.cert_file}"}},
                    {{keyfile, "{self._certificate.key_file}"}},
                    {{verify, verify_peer}}, {{fail_if_no_peer_cert, true}}]}},
                {{load_definitions, "{self.home}/definitions.json"}}]}}].
            """
        )

    def _launch(self) -> subprocess.Popen[bytes]:
        ports, node = self.address.ports, "rabbit@localhost"
        # A node that is named here and has a fixed port needs no epmd, which would outlive us.
        erlang = f"-sname {node} -start_epmd false -erl_epmd_port {ports['distribution']}"
        erlang += f" -kernel inet_dist_use_interface {{{LOOPBACK.replace('.', ',')}}}"
        environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": self.home,
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": ports["epmd"],
            "RABBITMQ_ALLOW_INPUT": "yes",  # The script then becomes the server: one process.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"-noinput {erlang}",
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
            "RABBITMQ_NODENAME": node,
            "RABBITMQ_CONF_ENV_FILE": self.home / "absent",
            "RABBITMQ_ADVANCED_CONFIG_FILE": self.home / "absent",
            "RABBITMQ_CONFIG_FILE": self.home / "rabbitmq.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.home / "plugins",
            "RABBITMQ_MNESIA_BASE": self.home / "data",
            "RABBITMQ_LOG_BASE": self.home,
            "RABBITMQ_LOGS": "-",
        }
        return self._spawn([PROGRAM], {name: str(value) for name, value in environment.items()})

    def _answers(self) -> bool:
        try:
            with Queue(self.address, "").channel():
                return True
        except AMQPConnectionError:
            return False


class Queue(Mailbox):
    """A durable queue, and a fanout exchange of the same name that feeds it."""

    def __init__(self, address: Address, name: str, vhost: str = "/") -> None:
        super().__init__(name)
        self._port = address.ports["plain"]
        self._vhost = vhost
        self.url = f"amqp://{LOOPBACK}:{self._port}/{quote(vhost, safe='')}"

    @property
    def as_destination(self) -> dict[str, object]:
        return {"type": "amqp", "url": self.url, "exchange": self.name}

    @property
    def as_source(self) -> dict[str, object]:
        return {"type": "amqp", "url": self.url, "queue": self.name}

    @contextmanager
    def channel(self) -> Iterator[Any]:
        parameters = pika.ConnectionParameters(LOOPBACK, self._port, self._vhost)
        with pika.BlockingConnection(parameters) as connection:
            yield connection.channel()

    def create(self, arguments: dict[str, Any] | None = None) -> None:
        with self.channel() as channel:
            channel.queue_declare(self.name, durable=True, arguments=arguments)
            channel.exchange_declare(self.name, "fanout", durable=True)
            channel.queue_bind(self.name, self.name)

    def delete(self) -> None:
        with self.channel() as channel:
            channel.queue_delete(self.name)

    def send(self, messages: Iterable[Message]) -> None:
        """The properties are AMQP's, such as `message_id`."""
        with self.channel() as channel:
            channel.tx_select()
            for each in messages:
                properties = pika.BasicProperties(
                    delivery_mode=_PERSISTENT, headers=dict(each.headers), **each.properties
                )
                channel.basic_publish(self.name, each.key or "", each.body or b"", properties)
            channel.tx_commit()

    def _counts(self) -> Any:
        with self.channel() as channel:
            return channel.queue_declare(self.name, passive=True).method

    def count(self) -> int:
        return int(self._counts().message_count)

    def consumers(self) -> int:
        return int(self._counts().consumer_count)

    def unacknowledged(self) -> int:
        wait_until(lambda: self.consumers() == 0, f"the consumers of {self.name} to go")
        return self.count()

    def _take(self) -> list[Message]:
        with self.channel() as channel:
            deliveries = iter(lambda: channel.basic_get(self.name, auto_ack=True), (None,) * 3)
            return [
                Message(body, method.routing_key, properties.headers or {}, vars(properties))
                for method, properties, body in deliveries
            ]
