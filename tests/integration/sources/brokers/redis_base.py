"""What the drivers of the Redis-based kinds share."""

import os
import subprocess
from contextlib import contextmanager

import psutil
import redis

from hack.testbed.waiting import wait_until
from tests.integration.sources.brokers import Broker
from tests.support.servers import kill_family, redis_server

READ_ONLY = ["~*", "+@read", "+select", "+time", "+asking", "+client|list"]
"""The ACL in docs/sources/redis.md."""
READER = ["--user", "reader", "on", ">secret", *READ_ONLY]


class RedisBroker(Broker):
    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client = redis.Redis(port=server.port)
        self.url = f"redis://127.0.0.1:{server.port}"
        self.settings = {}
        """Changes to the source."""

    @classmethod
    def serve(cls, folder):
        return redis_server(folder, *READER)

    def connection(self, port):
        return {"url": f"redis://reader@127.0.0.1:{port}", "passwordFrom": self.secret("secret")}

    def repeat(self, times, lua, *keys):
        """Runs a line of Lua, in which `n` counts on from the last call."""
        for done in range(0, times, 50_000):
            last = self.client.incrby(f"{self.queue}:filled", count := min(50_000, times - done))
            self.client.eval(f"for n = {last - count + 1}, {last} do {lua} end", len(keys), *keys)

    def before_restart(self):
        self.client.save()


@contextmanager
def running(command, env, ready):
    """A worker, with any children, until the block ends."""
    process = psutil.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL)
    try:
        wait_until(ready, "the workers have started")
        yield process
    finally:
        kill_family(process)
