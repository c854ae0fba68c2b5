from workerpool.api.model import Name, Names
from workerpool.api.sources.redis import RedisConnection


class RedisStreams(RedisConnection):
    streams: Names
    """The streams that the workers read."""
    group: Name
    """The workers' consumer group. Name each consumer after its pod, so that idle pods can be told from busy ones."""
    dead_letter_stream: Name | None = None
    """A stream where the workers put jobs that they gave up on. Its length is reported, and adds no pods."""
