from typing import Annotated, Literal

from pydantic import Field

from workerpool.api.connection import Connection
from workerpool.api.model import Name, Names

HostAndPort = Annotated[str, Field(max_length=260, pattern=r"^([-._a-zA-Z0-9]+|\[[:0-9a-fA-F]+\]):[0-9]{1,5}$")]


class Kafka(Connection):
    topics: Names
    """The topics that the workers consume."""
    group: Name
    """The workers' consumer group."""
    other_brokers: Annotated[tuple[HostAndPort, ...], Field(max_length=16)] = ()
    """More bootstrap servers, each as host:port, for when the one in the URL is down."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How to log in, if there is a user name."""
    offset_reset: Literal["earliest", "latest"] = "earliest"
    """The workers' `auto.offset.reset`: where they start in a partition that has no committed offset."""
