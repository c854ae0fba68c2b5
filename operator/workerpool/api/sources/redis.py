"""What the kinds of source that live in Redis share."""

from typing import Annotated

from pydantic import Field

from workerpool.api.connection import Connection, ValueFrom
from workerpool.api.model import Model, Name, Names, Rule

ALL_QUEUES = "*"

HostAndPort = Annotated[str, Field(max_length=260, pattern=r"^([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?$")]


class Sentinel(Model):
    master_name: Name
    """The name under which the sentinels monitor the master, such as mymaster."""
    addresses: Annotated[tuple[HostAndPort, ...], Field(max_length=8)] = ()
    """More sentinels, as host:port, to ask when the one in the URL does not answer."""
    username_from: ValueFrom | None = None
    """Where to find the sentinels' user name, if it differs from the master's."""
    password_from: ValueFrom | None = None
    """Where to find the sentinels' password, if it differs from the master's."""


class RedisConnection(Connection):
    sentinel: Sentinel | None = None
    """Finds the master through Sentinel. The URL then names a sentinel, with the master's password and database."""


class ListedQueues(RedisConnection):
    """For a framework that keeps a list of its queues in Redis."""

    rules = (
        *RedisConnection.rules,
        Rule(
            '"*" already means every queue: remove the other names, or remove "*"',
            f"size(self.queues) == 1 || !('{ALL_QUEUES}' in self.queues)",
            lambda source: len(source.queues) == 1 or ALL_QUEUES not in source.queues,
            field="queues",
        ),
        Rule(
            'excludeQueues takes queues out of "*": set queues to ["*"], or remove excludeQueues',
            f"!has(self.excludeQueues) || size(self.excludeQueues) == 0 || '{ALL_QUEUES}' in self.queues",
            lambda source: not source.exclude_queues or ALL_QUEUES in source.queues,
            field="excludeQueues",
        ),
    )

    queues: Names
    """The queues that the workers consume, or ["*"] for all of them."""
    exclude_queues: Annotated[tuple[Name, ...], Field(max_length=64)] = ()
    """Queues to leave out of "*"."""
