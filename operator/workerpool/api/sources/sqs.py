from typing import Annotated

from pydantic import Field

from workerpool.api.connection import Connection, ValueFrom
from workerpool.api.model import Rule, both_or_neither

RoleArn = Annotated[str, Field(max_length=2048, pattern=r"^arn:aws[-a-z]*:iam::[0-9]{12}:role/[!-~]+$")]
Region = Annotated[str, Field(max_length=32, pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]


class Sqs(Connection):
    rules = (
        *Connection.rules,
        both_or_neither(
            "access_key_id_from", "secret_access_key_from", message="set both accessKeyIdFrom and secretAccessKeyFrom"
        ),
        Rule(
            "sessionTokenFrom needs accessKeyIdFrom and secretAccessKeyFrom",
            "!has(self.sessionTokenFrom) || has(self.accessKeyIdFrom)",
            lambda source: not source.session_token_from or source.access_key_id_from,
        ),
        Rule(
            "SQS takes no user name or password: set accessKeyIdFrom and secretAccessKeyFrom, or roleArn",
            "!has(self.usernameFrom) && !has(self.passwordFrom)",
            lambda source: not source.username_from and not source.password_from,
        ),
    )

    region: Region | None = None
    """The queue's AWS region. By default it is read from the queue's URL."""
    access_key_id_from: ValueFrom | None = None
    """Where to find an access key's id. Without a key, the operator's own cloud identity is used, if the chart's
    `cloudIdentity.namespaces` grants it to this namespace."""
    secret_access_key_from: ValueFrom | None = None
    """Where to find the access key's secret."""
    session_token_from: ValueFrom | None = None
    """Where to find the session token of a temporary access key."""
    role_arn: RoleArn | None = None
    """An IAM role to assume. The external id is the pool's namespace."""
    cloud_watch: bool = True
    """Measure the service time from CloudWatch, which AWS bills, once a minute while the queue has work."""
