import sys
from datetime import timedelta
from pathlib import Path

import rq

from tests.integration.sources.brokers.redis_base import RedisBroker, running

WORKERS = Path(__file__).parent.parent / "workers/rq_workers.py"


class Rq(RedisBroker):
    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.jobs = rq.Queue(self.queue, connection=self.client)
        self.send(0).delete()

    def source(self, port):
        return {"rq": self.connection(port) | {"queues": [self.queue]} | self.settings}

    def send(self, seconds, delay=0, **options):
        if delay:
            return self.jobs.enqueue_in(timedelta(seconds=delay), "time.sleep", seconds)
        return self.jobs.enqueue("time.sleep", seconds, result_ttl=0, **options)

    def workers(self, pod, slots, *other_queues):
        wanted = rq.Worker.count(queue=self.jobs) + slots
        command = [sys.executable, WORKERS, self.url, pod, str(slots), self.queue, *other_queues]
        return running(command, {}, lambda: rq.Worker.count(queue=self.jobs) >= wanted)

    def fill(self, jobs):
        self.send(1)
        self.repeat(jobs - 1, "redis.call('RPUSH', KEYS[1], 'job-' .. n)", self.jobs.key)
