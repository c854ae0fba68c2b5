import time

from hack.host import ROOT
from hack.tools import conda
from tests.integration.sources.brokers.producer import Producer
from tests.integration.sources.brokers.redis_base import READER, RedisBroker, running
from tests.support.node import node_environment
from tests.support.servers import redis_server

SCRIPTS = ROOT / "tests/e2e/workers/bullmq"


def producer(url, queue, **env):
    return Producer(
        ["node", SCRIPTS / "producer.js"], node_environment(SCRIPTS) | {"REDIS_URL": url, "QUEUE": queue} | env
    )


class Bullmq(RedisBroker):
    library = "bullmq"

    def __init__(self, server, folder, library=None):
        super().__init__(server, folder)
        self.library = library or self.library
        self.producer = producer(self.url, self.queue, LIBRARY=self.library)
        self.producer.ask(["add", {}, {"jobId": "first"}])
        self.producer.ask(["empty" if self.library == "bull" else "drain"])

    def source(self, port):
        return {"bullmq": self.connection(port) | {"queues": [self.queue]} | self.settings}

    def send(self, seconds, delay=0, data=None, **options):
        options |= {"delay": delay * 1000, "removeOnComplete": True}
        return self.producer.ask(["add", {"seconds": seconds} | (data or {}), options])

    def workers(self, pod, slots, **env):
        env |= {"REDIS_URL": self.url, "QUEUE": self.queue, "LIBRARY": self.library, "POD": pod}
        log = f"{self.queue}:log"
        return running(
            ["node", SCRIPTS / "worker.js"],
            node_environment(SCRIPTS) | env | {"CONCURRENCY": str(slots)},
            lambda: any(entry[b"pod"] == pod.encode() for _, entry in self.client.xrange(log)),
        )

    def fill(self, jobs):
        job = f"'timestamp', '{time.time() * 1000:.0f}', 'delay', 0, 'opts', '{{}}', 'data', '{{}}'"
        lua = f"redis.call('HSET', KEYS[1] .. n, {job}) redis.call('LPUSH', KEYS[1] .. 'wait', n)"
        self.repeat(jobs, lua, f"bull:{self.queue}:")


class BullOnValkey(Bullmq):
    library = "bull"
    names_workers = False

    @classmethod
    def serve(cls, folder):
        return redis_server(folder, *READER, program=conda("valkey-server=9.1") / "valkey-server")
