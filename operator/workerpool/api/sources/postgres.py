from workerpool.api.connection import Connection


class Postgres(Connection):
    pass
