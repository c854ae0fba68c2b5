from workerpool.api.connection import Connection


class Temporal(Connection):
    pass
