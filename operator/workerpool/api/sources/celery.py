from typing import Annotated

from pydantic import Field

from workerpool.api.connection import Url
from workerpool.api.model import Name, Names, PositiveCount
from workerpool.api.sources.redis import RedisConnection


class Celery(RedisConnection):
    queues: Names = ("celery",)
    """The queues that the workers consume."""
    acks_late: bool = False
    """Whether the workers set `task_acks_late`, under which the broker still holds the tasks that are running."""
    prefetch_multiplier: PositiveCount = 4
    """The workers' `worker_prefetch_multiplier`. On RabbitMQ, tasks held beyond it are taken to have an ETA."""
    key_prefix: Name | None = None
    """On Redis, the `global_keyprefix` in the workers' `broker_transport_options`."""
    priority_separator: Annotated[str, Field(min_length=1, max_length=16)] | None = None
    """On Redis, the `sep` in the workers' `broker_transport_options`, if it is neither Celery's default nor `:`."""
    management_url: Url | None = None
    """On RabbitMQ, where the management API is. By default it is the broker's port 15672, or 15671 with TLS."""
    dead_letter_queue: Name | None = None
    """A queue that receives the tasks that were given up on. Its length is reported, and adds no pods."""
