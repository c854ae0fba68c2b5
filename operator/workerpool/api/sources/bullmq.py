from workerpool.api.connection import Connection
from workerpool.api.model import Name, Names


class Bullmq(Connection):
    queues: Names
    """The queues that the workers process."""
    prefix: Name = "bull"
    """The queues' key prefix."""
