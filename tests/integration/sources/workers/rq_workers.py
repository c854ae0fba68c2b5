"""Several RQ workers on one made-up host: URL HOST WORKERS QUEUE..."""

import multiprocessing
import socket
import sys

from redis import Redis
from rq import Worker


def work(url, queues):
    Worker(queues, connection=Redis.from_url(url)).work(logging_level="WARNING")


if __name__ == "__main__":
    url, host, count, *queues = sys.argv[1:]
    socket.gethostname = lambda: host
    for _ in range(int(count)):
        multiprocessing.get_context("fork").Process(target=work, args=(url, queues)).start()
