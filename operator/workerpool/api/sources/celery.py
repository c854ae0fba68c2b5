from workerpool.api.connection import Connection
from workerpool.api.model import Names


class Celery(Connection):
    queues: Names
    """The queues that the workers consume."""
