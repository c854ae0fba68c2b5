import queue
import time
from contextlib import contextmanager, suppress

import amqp

from tests.integration.sources.brokers import Broker
from tests.support.rabbitmq import PASSWORD, rabbitmq_server
from tests.support.threads import worker_threads


class Rabbitmq(Broker):
    """Its workers prefetch twice as much as they can run."""

    delays_jobs = False
    vhost = "/"
    arguments = {"x-queue-type": "classic"}  # noqa: RUF012

    def __init__(self, server, folder, **arguments):
        super().__init__(server, folder)
        self.declare(**arguments)

    def declare(self, **arguments):
        path = f"queues/{self.server.add_vhost(self.vhost)}/{self.queue}"
        self.server.put(path, {"durable": True, "arguments": self.arguments | arguments})

    @classmethod
    def serve(cls, folder):
        return rabbitmq_server(folder)

    def source(self, port):
        connection = {"url": f"http://reader@127.0.0.1:{port}", "passwordFrom": self.secret(PASSWORD)}
        return {"rabbitmq": connection | {"queues": [self.queue], "vhost": self.vhost}}

    def send(self, seconds, delay=0):
        self.fill(1, seconds)

    def fill(self, jobs, seconds=1):
        with self.server.connect(self.vhost) as connection:
            channel = connection.channel()
            message = amqp.Message(str(seconds), delivery_mode=2, timestamp=int(time.time()))
            for _ in range(jobs):
                channel.basic_publish(message, routing_key=self.queue)
            channel.close()

    @contextmanager
    def workers(self, pod, slots):
        fetched, ends = queue.SimpleQueue(), {}

        def work(stop, _):
            while not stop.is_set():
                with suppress(TimeoutError):
                    connection.drain_events(timeout=0.02)
                for tag in [tag for tag, end in ends.items() if end <= time.monotonic()]:
                    channel.basic_ack(tag)
                    del ends[tag]
                while len(ends) < slots and not fetched.empty():
                    message = fetched.get()
                    ends[message.delivery_tag] = time.monotonic() + float(message.body)

        with self.server.connect(self.vhost) as connection:
            channel = connection.channel()
            channel.basic_qos(0, 2 * slots, False)
            channel.basic_consume(self.queue, consumer_tag=pod, callback=fetched.put)
            with worker_threads(1, work):
                yield

    def before_restart(self):
        time.sleep(2)  # It writes to disk in the background.
