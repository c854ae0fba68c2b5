from workerpool.api.connection import Connection
from workerpool.api.model import Names


class Rq(Connection):
    queues: Names
    """The queues that the workers consume."""
