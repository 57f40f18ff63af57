"""Each of the brokers' trials runs, and its events arrive once. Nothing here is about speed."""

from contextlib import ExitStack

from bench.brokers import rows
from bench.brokers.trials import Sizes, Trials
from bench.test_bench import PREFIX
from bench.work import Template
from harness.postgres import Postgres

TINY = Sizes(0.2, kafka_events=50, amqp_events=50, inbound_events=1500)


def test_each_kind_of_trial_gives_a_figure():
    kinds = [rows.DEBEZIUM, rows.DEBEZIUM_MEMORY, rows.KAFKA_OUT, rows.KAFKA_MEMORY, rows.AMQP_OUT]
    kinds += [rows.KAFKA_IN, rows.AMQP_HANDLED, rows.DISPATCH]
    with Postgres(fsync=True) as postgres, ExitStack() as servers:
        trials = Trials(Template(postgres, PREFIX), PREFIX, TINY, servers, warm_up=0)
        for trial in kinds:
            (figure,) = trials.measure("camunda7", trial)
            assert figure > 0, trial
