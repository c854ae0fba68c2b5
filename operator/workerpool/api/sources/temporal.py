from typing import Annotated, Literal

from pydantic import Field

from workerpool.api.connection import Connection, ValueFrom
from workerpool.api.model import Name, Rule

TaskType = Literal["activity", "workflow"]


class Temporal(Connection):
    rules = (
        *Connection.rules,
        Rule(
            "Temporal takes no user name or password: set apiKeyFrom, or tls.certFrom and tls.keyFrom",
            "!has(self.usernameFrom) && !has(self.passwordFrom)",
            lambda source: not source.username_from and not source.password_from,
        ),
    )

    task_queue: Name
    """The task queue that the workers poll."""
    namespace: Name = "default"
    """The Temporal namespace. On Temporal Cloud it ends with the account, as in `orders.a1b2c`."""
    task_types: Annotated[tuple[TaskType, ...], Field(min_length=1, max_length=2)] = ("activity", "workflow")
    """The kinds of task that the workers run."""
    api_key_from: ValueFrom | None = None
    """Where to find an API key."""
