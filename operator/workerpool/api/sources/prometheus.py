from workerpool.api.connection import Connection


class Prometheus(Connection):
    pass
