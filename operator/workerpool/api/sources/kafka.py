from workerpool.api.connection import Connection


class Kafka(Connection):
    pass
