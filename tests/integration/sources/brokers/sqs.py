import os
import sys
import time

import boto3

from tests.integration.sources.brokers import Broker
from tests.support.servers import Server, free_port
from tests.support.threads import worker_threads

DUMMY = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true"}
MOST_FILLED = 2000
"""moto goes through every message on every call."""


class Sqs(Broker):
    measures_arrival_rate = measures_service_time = False  # moto publishes no metrics for its queues.
    names_workers = delays_jobs = keeps_jobs_through_a_restart = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.sqs = self.client("sqs")
        self.url = self.sqs.create_queue(QueueName=self.queue)["QueueUrl"]

    def client(self, service):
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
        return boto3.Session(**keys).client(service, endpoint_url=f"http://127.0.0.1:{self.server.port}")

    @classmethod
    def serve(cls, folder):
        port = free_port()
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
        return Server(command, port, folder, env=os.environ | DUMMY)

    def source(self, port):
        keys = {"accessKeyIdFrom": self.secret("dummy"), "secretAccessKeyFrom": self.secret("dummy")}
        return {"sqs": {"url": f"http://127.0.0.1:{port}/123456789012/{self.queue}"} | keys}

    def send(self, seconds, delay=0):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=str(seconds), DelaySeconds=delay)

    def workers(self, pod, slots):
        def work(stop, _):
            while not stop.is_set():
                for message in self.sqs.receive_message(QueueUrl=self.url, WaitTimeSeconds=3).get("Messages", ()):
                    time.sleep(float(message["Body"]))
                    self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])

        return worker_threads(slots, work)

    def fill(self, jobs):
        for _ in range(min(jobs, MOST_FILLED) // 10):
            self.sqs.send_message_batch(
                QueueUrl=self.url, Entries=[{"Id": n, "MessageBody": "1"} for n in "abcdefghij"]
            )
