from workerpool.api.model import Name
from workerpool.api.sources.redis import ListedQueues


class Sidekiq(ListedQueues):
    namespace: Name | None = None
    """The redis-namespace that comes before every key, without its colon. Sidekiq 7 and later have none."""
