from workerpool.api.connection import Connection


class Sqs(Connection):
    pass
