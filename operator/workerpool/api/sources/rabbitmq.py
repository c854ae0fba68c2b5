from workerpool.api.connection import Connection, Url
from workerpool.api.model import Name, Names


class Rabbitmq(Connection):
    queues: Names
    """The queues that the workers consume."""
    vhost: Name | None = None
    """The queues' virtual host. By default it is the path of an amqp:// URL, or else `/`."""
    management_url: Url | None = None
    """Where the management API is, if `url` is an amqp:// one. By default it is port 15672, or 15671 with TLS."""
    dead_letter_queue: Name | None = None
    """A queue that receives the messages that were given up on. Its length is reported, and adds no pods."""
