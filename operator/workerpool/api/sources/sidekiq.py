from workerpool.api.connection import Connection
from workerpool.api.model import Names


class Sidekiq(Connection):
    queues: Names
    """The queues that the workers consume."""
