from workerpool.api.model import Name, Names, Rule
from workerpool.api.sources.redis import ALL_QUEUES, RedisConnection


class Bullmq(RedisConnection):
    rules = (
        *RedisConnection.rules,
        Rule(
            'a BullMQ worker processes only the queue that it names: list the queues in place of "*"',
            f"!('{ALL_QUEUES}' in self.queues)",
            lambda source: ALL_QUEUES not in source.queues,
            field="queues",
        ),
    )

    queues: Names
    """The queues that the workers process. BullMQ and its forerunner Bull are told apart by their keys."""
    prefix: Name = "bull"
    """The queues' key prefix, with its braces if it has any."""
