import sys
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.integration.sources.brokers import Broker
from tests.support.servers import Server, free_port
from tests.support.threads import worker_threads

PARTITIONS = 4
"""The mock cluster's choice."""


class Kafka(Broker):
    measures_service_time = False  # Only under a backlog: lag does not tell running from waiting.
    names_workers = False  # The mock cluster cannot describe a group.
    delays_jobs = False
    keeps_jobs_through_a_restart = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.settings = {"bootstrap.servers": f"127.0.0.1:{server.port}", "log_level": 0}
        self.producer = Producer(self.settings | {"sticky.partitioning.linger.ms": 0})
        self.producer.list_topics(self.queue, timeout=60)

    @classmethod
    def serve(cls, folder):
        port = free_port()
        return Server([sys.executable, Path(__file__).with_name("kafka_mock") / "cluster.py", port], port, folder)

    def source(self, port):
        return {"kafka": {"url": f"kafka://127.0.0.1:{port}", "topics": [self.queue], "group": self.queue}}

    def send(self, seconds, delay=0, **options):
        self.producer.produce(self.queue, str(seconds), **options)
        self.producer.flush()

    def consumer(self):
        group = {"group.id": self.queue, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        return Consumer(self.settings | group)

    def workers(self, pod, slots):
        def consume(stop, partition):
            with self.consumer() as consumer:
                consumer.assign([TopicPartition(self.queue, partition)])
                while not stop.is_set():
                    if (message := consumer.poll(0.5)) is not None:
                        time.sleep(float(message.value()))
                        consumer.commit(message, asynchronous=False)

        return worker_threads(PARTITIONS, consume)

    def fill(self, jobs):
        for job in range(jobs):
            self.producer.produce(self.queue, b"1")
            if job % 50_000 == 0:
                self.producer.flush()
        self.producer.flush()
