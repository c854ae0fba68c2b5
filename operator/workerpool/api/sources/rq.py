from workerpool.api.model import Name
from workerpool.api.sources.redis import ListedQueues


class Rq(ListedQueues):
    prefix: Name = "rq"
    """The workers' RQ_KEY_PREFIX."""
