import time

from tests.integration.sources.brokers.redis_base import RedisBroker
from tests.support.threads import worker_threads


class RedisStreams(RedisBroker):
    delays_jobs = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client.xgroup_create(self.queue, "workers", 0, mkstream=True)

    def source(self, port):
        return {"redisStreams": self.connection(port) | {"streams": [self.queue], "group": "workers"} | self.settings}

    def send(self, seconds, delay=0):
        self.client.xadd(self.queue, {"seconds": seconds})

    def workers(self, pod, slots):
        def work(stop, _):
            while not stop.is_set():
                for _, ((job, fields),) in self.client.xreadgroup("workers", pod, {self.queue: ">"}, 1, block=200):
                    time.sleep(float(fields[b"seconds"]))
                    self.client.xack(self.queue, "workers", job)

        return worker_threads(slots, work)

    def fill(self, jobs):
        self.repeat(jobs, "redis.call('XADD', KEYS[1], '*', 'seconds', 1)", self.queue)
