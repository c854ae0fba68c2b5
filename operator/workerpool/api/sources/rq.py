from workerpool.api.sources.redis import ListedQueues


class Rq(ListedQueues):
    pass
