"""Send jobs to the example worker.

python load.py burst --jobs 40 --seconds 20
python load.py steady --rate 3 --seconds 4 --duration 300 --poisson
"""

import argparse
import os
import random
import threading
import time

import redis


def burst(broker: redis.Redis, stream: str, *, jobs: int, seconds: float) -> list[str]:
    """Add the jobs all at once, and return their ids."""
    pipeline = broker.pipeline()
    for _ in range(jobs):
        pipeline.xadd(stream, {"seconds": seconds})
    return pipeline.execute()


def steady(
    broker: redis.Redis, stream: str, *, rate: float, seconds: float, stop: threading.Event, poisson: bool = False
) -> None:
    """Add `rate` jobs a second until `stop` is set, evenly or at random times."""
    due = time.monotonic()
    while not stop.wait(max(0, due - time.monotonic())):
        broker.xadd(stream, {"seconds": seconds})
        due += random.expovariate(rate) if poisson else 1 / rate


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=["burst", "steady"])
    parser.add_argument("--url", default=os.environ.get("REDIS_URL", "redis://redis:6379"))
    parser.add_argument("--stream", default=os.environ.get("STREAM", "reports"))
    parser.add_argument("--seconds", type=positive, default=4, help="how long each job takes")
    parser.add_argument("--jobs", type=int, default=20, help="burst: how many jobs")
    parser.add_argument("--rate", type=positive, default=3, help="steady: jobs a second")
    parser.add_argument("--duration", type=positive, default=60, help="steady: for how many seconds")
    parser.add_argument("--poisson", action="store_true", help="steady: at random times")
    options = parser.parse_args()

    broker = redis.Redis.from_url(options.url, decode_responses=True)
    if options.shape == "burst":
        burst(broker, options.stream, jobs=options.jobs, seconds=options.seconds)
        return
    stop = threading.Event()
    timer = threading.Timer(options.duration, stop.set)
    timer.daemon = True
    timer.start()
    steady(broker, options.stream, rate=options.rate, seconds=options.seconds, stop=stop, poisson=options.poisson)


if __name__ == "__main__":
    main()
