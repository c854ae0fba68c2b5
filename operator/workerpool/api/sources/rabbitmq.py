from workerpool.api.connection import Connection
from workerpool.api.model import Name, Names


class Rabbitmq(Connection):
    queues: Names
    """The queues that the workers consume."""
    vhost: Name = "/"
    """The queues' virtual host."""
