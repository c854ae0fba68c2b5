"""`spec.source`: one model for each kind of queue."""

from workerpool.api.model import Model, exactly_one
from workerpool.api.sources.bullmq import Bullmq
from workerpool.api.sources.celery import Celery
from workerpool.api.sources.kafka import Kafka
from workerpool.api.sources.postgres import Postgres
from workerpool.api.sources.prometheus import Prometheus
from workerpool.api.sources.rabbitmq import Rabbitmq
from workerpool.api.sources.redis_streams import RedisStreams
from workerpool.api.sources.rq import Rq
from workerpool.api.sources.sidekiq import Sidekiq
from workerpool.api.sources.sqs import Sqs
from workerpool.api.sources.temporal import Temporal


class Source(Model):
    """A field here is read by the module of the same name in `workerpool.sources`."""

    redis_streams: RedisStreams | None = None
    """A consumer group on Redis or Valkey streams."""
    bullmq: Bullmq | None = None
    """BullMQ or Bull queues on Redis or Valkey."""
    celery: Celery | None = None
    """Celery queues on Redis, Valkey or RabbitMQ."""
    kafka: Kafka | None = None
    """A Kafka consumer group's lag."""
    postgres: Postgres | None = None
    """A jobs table in PostgreSQL."""
    prometheus: Prometheus | None = None
    """Any other queue, through a Prometheus query for each signal."""
    rabbitmq: Rabbitmq | None = None
    """RabbitMQ queues, through the management API."""
    rq: Rq | None = None
    """RQ queues on Redis or Valkey."""
    sidekiq: Sidekiq | None = None
    """Sidekiq queues on Redis or Valkey."""
    sqs: Sqs | None = None
    """An Amazon SQS queue."""
    temporal: Temporal | None = None
    """A Temporal task queue."""

    @property
    def kind(self) -> str:
        return next(kind for kind, settings in self if settings is not None)

    @property
    def settings(self) -> Model:
        settings: Model = getattr(self, self.kind)
        return settings


_KINDS = ", ".join(str(field.alias) for field in Source.model_fields.values())
Source.rules = (exactly_one(*Source.model_fields, message=f"set exactly one kind of source: {_KINDS}"),)
