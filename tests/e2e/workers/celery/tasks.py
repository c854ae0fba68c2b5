"""An ordinary Celery app. Its one task writes the same log as the example worker, for the tests to count from."""

import json
import os
import socket
import time

import redis
from celery import Celery, signals

QUEUE = os.environ["QUEUE"]
POD = os.environ.get("POD") or socket.gethostname()

app = Celery(broker=os.environ["BROKER_URL"])
app.conf.update(task_default_queue=QUEUE, **json.loads(os.environ.get("CELERY_SETTINGS", "{}")))
log = redis.Redis.from_url(os.environ["LOG_URL"], socket_timeout=30) if "LOG_URL" in os.environ else None


def record(event, job=""):
    if log:
        log.xadd(f"{QUEUE}:log", {"event": event, "job": job, "pod": POD, "version": os.environ.get("VERSION", "1")})


@app.task(name="work", bind=True)
def work(task, seconds):
    """Takes `seconds`, unless told to finish sooner."""
    record("start", task.request.id)
    deadline = time.monotonic() + seconds
    while (remaining := deadline - time.monotonic()) > 0.001:
        if not log:
            time.sleep(remaining)
        elif log.blpop([f"{QUEUE}:finish:{task.request.id}"], timeout=min(remaining, 10)):
            break
    record("end", task.request.id)


@signals.worker_shutting_down.connect
def note_sigterm(**_):
    record("sigterm")
