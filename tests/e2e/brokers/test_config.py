"""A broker's settings are checked before anything connects."""

import pytest

from harness.lockstep import Lockstep
from harness.processes import LOOPBACK, free_port

NOWHERE = f"{LOOPBACK}:{free_port()}"
KAFKA = {"type": "kafka", "brokers": NOWHERE, "topic": "orders"}
AMQP = {"type": "amqp", "url": f"amqp://{NOWHERE}"}
OUT, IN = "destination events", "source orders"

# The section, its settings, and a part of the answer.
MISTAKES = {
    "no brokers": (OUT, KAFKA | {"brokers": None}, "brokers"),
    "no topic": (IN, KAFKA | {"topic": None}, "topic"),
    "two topics to publish to": (OUT, KAFKA | {"topic": "a, b"}, "one topic"),
    "a topic that cannot exist": (OUT, KAFKA | {"topic": "a/b"}, "a/b"),
    "no organization": (OUT, KAFKA | {"topic": "{organization}.jobs"}, "{organization}"),
    "unknown placeholder": (OUT, AMQP | {"routing_key": "{tasktype}"}, "{tasktype}"),
    "a type in a source's topic": (IN, KAFKA | {"topic": "jobs.{taskType}"}, "{taskType}"),
    "unknown mechanism": (OUT, KAFKA | {"sasl": "md5", "user": "u", "password": "p"}, "scram"),
    "no password": (IN, KAFKA | {"sasl": "plain", "user": "u"}, "password"),
    "a login without sasl": (OUT, KAFKA | {"user": "u", "password": "p"}, "sasl"),
    "unknown to librdkafka": (OUT, KAFKA | {"kafka.lingre.ms": 5}, "lingre.ms"),
    "refused by librdkafka": (OUT, KAFKA | {"kafka.linger.ms": "soon"}, "linger.ms"),
    "no acknowledgement": (OUT, KAFKA | {"kafka.acks": 0}, "acks"),
    "the same by another name": (OUT, KAFKA | {"kafka.request.required.acks": 0}, "acks"),
    "the same with a prefix": (OUT, KAFKA | {"kafka.topic.request.required.acks": 0}, "acks"),
    "offsets before the commit": (IN, KAFKA | {"kafka.enable.auto.offset.store": "true"}, "store"),
    "no word of deliveries": (OUT, KAFKA | {"kafka.delivery.report.only.error": "true"}, "report"),
    "no queue": (IN, AMQP, "queue"),
    "no url": (OUT, AMQP | {"url": None}, "url"),
    "an http url": (OUT, AMQP | {"url": f"http://{NOWHERE}"}, "amqp"),
    "a port that cannot exist": (OUT, AMQP | {"url": f"amqp://{LOOPBACK}:99999"}, "url"),
    "a setting of the other broker": (OUT, AMQP | {"topic": "orders"}, "topic"),
    "a setting of http": (IN, KAFKA | {"auth": "none"}, "auth"),
    "results and a handler": (IN, KAFKA | {"results": "yes"}, "results"),
    "unknown dead_letter": (IN, KAFKA | {"dead_letter": "absent"}, "absent"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_exits_78_with_its_place_and_a_hint(prefix, mistake):
    section, settings, advice = MISTAKES[mistake]
    sections = {
        "database": {"conninfo": f"postgresql://{NOWHERE}/shop"},
        section: settings | ({"sql": "shop.on_order"} if section == IN else {}),
    }
    with Lockstep(prefix, sections) as lockstep:
        message, hint = lockstep.ctl("check", "--offline", expect=78).stderr.splitlines()

        assert message.startswith(f"{lockstep.config}:")
        assert hint.startswith("hint: ")
        assert advice in message + hint
