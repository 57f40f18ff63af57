"""TLS and logins, in both directions: Lockstep publishes to a mailbox, and reads from it."""

import ctypes
from importlib.metadata import files

import pytest

from e2e.support.brokers import on_amqp, on_kafka, wait_for_health
from e2e.support.secrecy import assert_never_shown
from harness.broker import PASSWORD, TLS_HOST, USER
from harness.processes import LOOPBACK
from harness.rabbitmq import OTHER_VHOST
from harness.tls import Authority
from harness.waiting import holds_for

LIBRARY = "librdkafka.so.1"
LOGIN = {"user": USER, "password": PASSWORD}
WRONG_LOGIN = {"user": USER, "password": "not-the-password"}


@pytest.fixture
def at(address, kind):
    """The setting that names a port other than "plain"."""

    def at(port, host=TLS_HOST):
        place = f"{host}:{address.ports[port]}"
        return {"brokers": place} if kind == "kafka" else {"url": f"amqps://{place}"}

    return at


@pytest.fixture
def connect(add_destination, add_source, lockstep, outbox):
    """Starts Lockstep with these settings at both ends of a mailbox, and publishes an event."""

    def connect(mailbox, **settings):
        add_source(add_destination(mailbox, **settings), **settings)
        lockstep.configure({"outbox": {"retries": 1}})
        lockstep.start()
        outbox.publish("events", "changed", "a", {"id": "e1"})

    return connect


@pytest.fixture
def assert_refused(inbox, lockstep, outbox):
    def assert_refused(about):
        for section in ("destination events", "source orders"):
            wait_for_health(lockstep, section, "away", "refused", about=about)
        assert holds_for(0.5, lambda: outbox.statuses() == {"pending": 1})
        assert inbox.statuses() == {}

    return assert_refused


def test_both_sides_show_their_certificates(address, at, connect, inbox, mailbox):
    connect(mailbox("events"), **at("tls"), **address.tls)

    inbox.wait_for_all(1)


def test_a_broker_of_another_authority_is_refused(
    address, assert_refused, at, connect, mailbox, tmp_path
):
    connect(
        mailbox("events"), **at("tls"), **address.tls | {"ca_file": Authority(tmp_path).ca_file}
    )

    assert_refused("verif")


def test_without_ca_file_only_the_systems_authorities_count(
    address, assert_refused, at, connect, mailbox
):
    connect(mailbox("events"), **at("tls"), **address.tls | {"ca_file": None})

    assert_refused("verif")


def test_a_certificate_for_another_host_is_refused(address, assert_refused, at, connect, mailbox):
    connect(mailbox("events"), **at("tls", LOOPBACK), **address.tls)

    assert_refused("verif")


def test_a_key_that_does_not_fit_harms_nothing_else(
    address, assert_refused, at, connect, mailbox, tmp_path
):
    other = Authority(tmp_path).client_certificate()

    connect(mailbox("events"), **at("tls"), **address.tls | {"key_file": other.key_file})

    assert_refused("key")


@pytest.fixture
def over_sasl(address, at):
    return {**at("sasl"), "ca_file": address.tls["ca_file"], **LOGIN}


@on_kafka
def test_sasl_runs_over_tls(connect, inbox, mailbox, over_sasl):
    connect(mailbox("events"), sasl="plain", **over_sasl)

    inbox.wait_for_all(1)


@on_kafka
@pytest.mark.parametrize("sasl", ["scram-sha-256", "scram-sha-512"])
def test_scram_works_with_a_recent_library(connect, inbox, lockstep, mailbox, over_sasl, sasl):
    """Kafka 4 refuses the SCRAM of librdkafka before 2.6.1. The Python client has a later one."""
    (library,) = (each.locate() for each in files("confluent-kafka") if "librdkafka-" in each.name)
    (lockstep.home / LIBRARY).symlink_to(library)
    lockstep.environment["LD_LIBRARY_PATH"] = f"{lockstep.home}:{library.parent}"

    connect(mailbox("events"), sasl=sasl, **over_sasl)

    inbox.wait_for_all(1)


@on_kafka
def test_scram_with_the_systems_library_works_or_says_what_it_needs(
    assert_refused, connect, inbox, mailbox, over_sasl
):
    connect(mailbox("events"), sasl="scram-sha-256", **over_sasl)

    if ctypes.CDLL(LIBRARY).rd_kafka_version() >= 0x02060100:
        inbox.wait_for_all(1)
    else:
        assert_refused("2.6.1")


@on_kafka
def test_sasl_goes_without_tls_only_when_told_to(
    add_destination, add_source, assert_refused, at, connect, inbox, lockstep, mailbox
):
    events, settings = mailbox("events"), {**at("bare", LOOPBACK), "sasl": "plain", **LOGIN}
    connect(events, **settings)
    assert_refused("ssl")

    add_source(add_destination(events, **settings, tls="no"), **settings, tls="no")
    lockstep.ctl("reload")

    inbox.wait_for_all(1)
    assert_never_shown(lockstep, PASSWORD)


@on_amqp
def test_a_user_logs_in_to_a_virtual_host(connect, inbox, lockstep, mailbox):
    connect(mailbox("events", vhost=OTHER_VHOST), **LOGIN)

    inbox.wait_for_all(1)
    assert_never_shown(lockstep, PASSWORD)


def test_a_wrong_password_shows_in_health_and_spends_nothing(
    assert_refused, at, connect, kind, lockstep, mailbox
):
    sasl = {**at("bare", LOOPBACK), "sasl": "plain", "tls": "no"} if kind == "kafka" else {}
    connect(mailbox("events"), **sasl, **WRONG_LOGIN)

    assert_refused("authentication")
    wait_for_health(lockstep, "source orders", "refused")
    wait_for_health(lockstep, "destination events", "refused")
    assert_never_shown(lockstep, WRONG_LOGIN["password"])


@on_kafka
def test_settings_are_passed_through_and_their_secrets_not_shown(
    at, connect, inbox, lockstep, mailbox
):
    settings = {
        "kafka.security.protocol": "sasl_plaintext",
        "kafka.sasl.mechanism": "PLAIN",
        "kafka.sasl.username": USER,
        "kafka.sasl.password": PASSWORD,
    }

    connect(mailbox("events"), **at("bare", LOOPBACK), **settings)

    inbox.wait_for_all(1)
    assert_never_shown(lockstep, PASSWORD)
