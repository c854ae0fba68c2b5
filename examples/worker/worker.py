"""A Redis Streams worker that drains well. Replace `perform` with your own work.

What matters to a WorkerPool:

- The consumer is named after the pod, so the operator can tell busy pods from idle ones.
- A slot takes a job only when it is free, and acknowledges it only when it is done.
- On SIGTERM it takes no more jobs, finishes those it holds, and exits.
- A job whose worker died is taken over once it has been held for longer than the drain timeout.
"""

import contextlib
import logging
import os
import signal
import socket
import threading
import time

import redis

REDIS_URL = os.environ.get("REDIS_URL", "redis://redis:6379")
STREAM = os.environ.get("STREAM", "reports")
GROUP = os.environ.get("GROUP", "workers")
CONCURRENCY = int(os.environ.get("CONCURRENCY", "1"))
VERSION = os.environ.get("VERSION", "1")
LONGEST_JOB_SECONDS = int(os.environ.get("WORKERPOOL_DRAIN_TIMEOUT_SECONDS", "600"))
POD = socket.gethostname()
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}

Job = tuple[str, dict[str, str]]

log = logging.getLogger("worker")
broker = redis.Redis.from_url(REDIS_URL, decode_responses=True, socket_timeout=30)
stopping = threading.Event()


def perform(job_id: str, fields: dict[str, str]) -> None:
    """Stand in for real work: take `seconds`, unless told to finish sooner through `<stream>:finish:<job id>`."""
    deadline = time.monotonic() + float(fields["seconds"])
    while (remaining := deadline - time.monotonic()) > 0.001:
        if broker.blpop([f"{STREAM}:finish:{job_id}"], timeout=min(remaining, 10)):
            return


def record(event: str, job_id: str = "") -> None:
    """Add to the job log, from which the tests and the demo count what really happened."""
    log.info("%s %s", event, job_id)
    entry = {"event": event, "job": job_id, "pod": POD, "version": VERSION}
    broker.xadd(f"{STREAM}:log", entry, maxlen=100_000)


def take_abandoned_job() -> Job | None:
    idle_ms = LONGEST_JOB_SECONDS * 1000
    for entry in broker.xpending_range(STREAM, GROUP, "-", "+", count=1, idle=idle_ms):
        for job in broker.xclaim(STREAM, GROUP, POD, idle_ms, [entry["message_id"]]):
            return job
    return None


def take_new_job() -> Job | None:
    # The wait is short because SIGTERM does not cut it off: a job could be on its way, and must then be run.
    for _, jobs in broker.xreadgroup(GROUP, POD, {STREAM: ">"}, count=1, block=500):
        return jobs[0]
    return None


def take_job() -> Job | None:
    try:
        return take_abandoned_job() or take_new_job()
    except redis.ResponseError as error:
        if "NOGROUP" not in str(error):
            raise
        broker.xgroup_create(STREAM, GROUP, id="0", mkstream=True)
        return None


def run_slot() -> None:
    while not stopping.is_set():
        try:
            if job := take_job():
                job_id, fields = job
                record("start", job_id)
                perform(job_id, fields)
                record("end", job_id)
                broker.xack(STREAM, GROUP, job_id)
        except Exception:
            log.exception("failed; a job that was not acknowledged will be tried again")
            stopping.wait(1)


def leave_group() -> None:
    """Keep the group from collecting a consumer for every pod there ever was. Leaving would drop any jobs held."""
    if not broker.xpending_range(STREAM, GROUP, "-", "+", count=1, consumername=POD):
        broker.xgroup_delconsumer(STREAM, GROUP, POD)


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    slots = [threading.Thread(target=run_slot) for _ in range(CONCURRENCY)]
    if not signal.sigpending():
        for slot in slots:
            slot.start()
    signal.sigwait(STOP_SIGNALS)
    stopping.set()
    with contextlib.suppress(redis.RedisError):
        record("sigterm")
    for slot in filter(threading.Thread.is_alive, slots):
        slot.join()
    with contextlib.suppress(redis.RedisError):
        leave_group()


if __name__ == "__main__":
    main()
