"""Kafka and RabbitMQ, in and out, and jobs that go round through Kafka."""
