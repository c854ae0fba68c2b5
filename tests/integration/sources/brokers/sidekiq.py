import time
from functools import cached_property
from pathlib import Path

from hack.tools import debian
from tests.integration.sources.brokers.producer import Producer
from tests.integration.sources.brokers.redis_base import RedisBroker, running

JOB = Path(__file__).parent.parent / "workers/sidekiq.rb"


class Sidekiq(RedisBroker):
    needs_own_server = True

    def __init__(self, server, folder):
        super().__init__(server, folder)
        debian("ruby-sidekiq")
        self.env = {"REDIS_URL": self.url, "RUBYOPT": "-W0", "REDIS_SILENCE_DEPRECATIONS": "1"}
        self.send(0)
        self.client.delete(f"queue:{self.queue}")

    @cached_property
    def producer(self):
        return Producer(["ruby", JOB], self.env)

    def source(self, port):
        return {"sidekiq": self.connection(port) | {"queues": [self.queue]} | self.settings}

    def send(self, seconds, delay=0, **options):
        at = {"at": time.time() + delay} if delay else {}
        return self.producer.ask({"queue": self.queue, "args": [seconds]} | at | options)

    def workers(self, pod, slots):
        return running(
            ["sidekiq", "--require", JOB, "--queue", self.queue, "--concurrency", str(slots), "--timeout", "1"],
            self.env | {"DYNO": pod},
            lambda: any(name.startswith(pod.encode()) for name in self.client.smembers("processes")),
        )

    def fill(self, jobs):
        job = f"""'{{"class":"Nap","args":[1],"enqueued_at":{time.time()},"jid":"' .. n .. '"}}'"""
        self.repeat(jobs, f"redis.call('LPUSH', KEYS[1], {job})", f"queue:{self.queue}")
