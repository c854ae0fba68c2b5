import threading
import time
from contextlib import contextmanager

import redis

from tests.integration.sources.brokers import Broker
from tests.support.servers import redis_server


class RedisStreams(Broker):
    delays_jobs = False

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client = redis.Redis(port=server.port)
        self.client.xgroup_create(self.queue, "workers", 0, mkstream=True)

    @classmethod
    def serve(cls, folder):
        return redis_server(folder, "--user", "reader", "on", ">secret", "~*", "+@read", "+select", "+time")

    def source(self, port):
        connection = {"url": f"redis://reader@127.0.0.1:{port}", "passwordFrom": self.secret("secret")}
        return {"redisStreams": connection | {"streams": [self.queue], "group": "workers"}}

    def send(self, seconds, delay=0):
        self.client.xadd(self.queue, {"seconds": seconds})

    @contextmanager
    def workers(self, pod, slots):
        stop = threading.Event()

        def work():
            while not stop.is_set():
                for _, ((job, fields),) in self.client.xreadgroup("workers", pod, {self.queue: ">"}, 1, block=200):
                    time.sleep(float(fields[b"seconds"]))
                    self.client.xack(self.queue, "workers", job)

        threads = [threading.Thread(target=work) for _ in range(slots)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def fill(self, jobs):
        script = "for _ = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'seconds', 1) end"
        for sent in range(0, jobs, 100_000):
            self.client.eval(script, 1, self.queue, min(100_000, jobs - sent))

    def before_restart(self):
        self.client.save()
