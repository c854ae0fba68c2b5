"""RQ. The first round trip reads the queues, and the second the jobs and workers that they name."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from workerpool.api.sources.redis import ALL_QUEUES
from workerpool.api.sources.rq import Rq
from workerpool.sizing.sample import Sample
from workerpool.sources.reader import Context, Read
from workerpool.sources.redis_link import Command, RedisLink, Replies, share_redis
from workerpool.sources.redis_queues import (
    MOST_JOBS_TRACED,
    MOST_QUEUES,
    MOST_WORKERS,
    RunningJob,
    chosen_queues,
    delayed_commands,
    delayed_jobs,
    glancing,
    holders_of,
    longest,
    never_used,
    run_all,
    soonest,
    text,
)

_EXECUTION = re.compile(rb":[0-9a-f]{32}$")
"""From RQ 2, what follows the job's id in the registry of started jobs."""


@asynccontextmanager
async def open_reader(spec: Rq, context: Context) -> AsyncIterator[Read]:
    async with share_redis(spec, context) as redis:
        reader = _Reader(spec, redis)
        yield glancing(redis, reader.read, reader.glance)


@dataclass(frozen=True)
class _Queue:
    known: bool
    queued: int
    next_job: bytes | None
    running: int
    running_jobs: list[bytes]
    abandoned: int
    failed: int
    workers: list[bytes]
    scheduled: Sample


@dataclass(frozen=True)
class _Worker:
    host: str
    queues: frozenset[str]
    finished: int


class _Reader:
    def __init__(self, spec: Rq, redis: RedisLink) -> None:
        self._spec = spec
        self._redis = redis
        self._names = chosen_queues(spec, ())
        self._known = False
        self._workers: dict[bytes, _Worker] | None = None
        self._busy: set[bytes] = set()
        self._finished = 0

    def glance(self) -> list[Command]:
        commands = [self._list_queues()] if ALL_QUEUES in self._spec.queues else []
        for name in self._names:
            commands += [
                ("LLEN", self._key("queue", name)),
                ("ZCARD", self._key("wip", name)),
                ("ZRANGE", self._key("scheduled", name), 0, 0, "WITHSCORES"),
            ]
        return commands

    async def read(self) -> Sample:
        if ALL_QUEUES in self._spec.queues:
            ((keys,),) = await run_all(self._redis, [self._list_queues()])
            self._names = chosen_queues(self._spec, (text(key).removeprefix(self._key("queue", "")) for key in keys))
        now = time.time()
        (suspended, any_worker), *replies = await run_all(
            self._redis,
            [("EXISTS", self._key("suspended")), ("EXISTS", self._key("workers"))],
            *(self._commands(name, now) for name in self._names),
        )
        queues = [_queue(each, now) for each in replies]
        self._known |= any(queue.known for queue in queues) if queues else bool(any_worker)
        if not self._known:
            raise never_used("RQ", self._spec.queues, "the queues' names, the prefix")

        # A worker that has just left is read once more, for the job that it finished last.
        registered = {key for queue in queues for key in queue.workers}
        keys = list(registered | set(self._workers or ()))
        running_jobs = [job for queue in queues for job in queue.running_jobs]
        enqueued, started, states = await run_all(
            self._redis,
            [("HGET", self._job(queue.next_job), "enqueued_at") for queue in queues if queue.next_job],
            [("HMGET", self._job(job), "status", "worker_name", "started_at") for job in running_jobs],
            [("HMGET", key, "hostname", "queues", "successful_job_count", "failed_job_count") for key in keys],
        )
        workers = {key: _worker(*state) for key, state in zip(keys, states, strict=True) if any(state)}
        self._count_finished(workers, all_listed=all(len(queue.workers) < MOST_WORKERS for queue in queues))
        self._workers = {key: worker for key, worker in workers.items() if key in registered}
        # A retry is in the registry a moment before it starts, with the worker and the time of its last attempt.
        taken = [
            (self._key("worker", "").encode() + name, _age(since, now))
            for status, name, since in started
            if name and status == b"started"
        ]
        self._busy = {key for key, _ in taken}
        jobs = [RunningJob(workers[key].host if key in workers else text(key), age) for key, age in taken]
        waits = [_age(since, now) for since in enqueued] + [queue.scheduled.oldest_wait_seconds for queue in queues]
        return Sample(
            waiting=sum(queue.queued + queue.scheduled.waiting for queue in queues),
            running=sum(queue.running for queue in queues),
            oldest_wait_seconds=longest(waits),
            dead_letters=sum(queue.failed for queue in queues),
            finished=self._finished,
            holders=holders_of(jobs),
            lists_idle=any(queue.running > MOST_JOBS_TRACED for queue in queues),
            orphaned=sum(queue.abandoned for queue in queues),
            prefetched=sum(queue.scheduled.waiting for queue in queues),  # They wait for the scheduler, not a worker.
            due_in_seconds=soonest(queue.scheduled.due_in_seconds for queue in queues),
            paused=bool(suspended),
        )

    def _count_finished(self, workers: dict[bytes, _Worker], *, all_listed: bool) -> None:
        if self._workers is None:
            return
        names = set(self._names)
        for key, worker in workers.items():
            if key not in self._workers and not all_listed:
                continue  # It may be an old worker that the last reading left out.
            before = self._workers[key].finished if key in self._workers else 0
            jobs = max(0, worker.finished - before)
            # A worker's counters cover all its queues. If some are not ours, only the job that we saw it take counts.
            self._finished += jobs if worker.queues <= names else min(jobs, key in self._busy)

    def _commands(self, name: str, now: float) -> list[Command]:
        queue, started = self._key("queue", name), self._key("wip", name)
        return [
            ("SISMEMBER", self._key("queues"), queue),
            ("LLEN", queue),
            ("LINDEX", queue, 0),
            # A started job's score is when it will be taken for abandoned, unless its worker renews it.
            ("ZCOUNT", started, f"({now}", "+inf"),
            ("ZRANGEBYSCORE", started, f"({now}", "+inf", "LIMIT", 0, MOST_JOBS_TRACED),
            ("ZCOUNT", started, "-inf", now),
            ("ZCARD", self._key("failed", name)),
            ("SRANDMEMBER", self._key("workers", name), MOST_WORKERS),
            *delayed_commands(self._key("scheduled", name), now),
        ]

    def _list_queues(self) -> Command:
        return ("SRANDMEMBER", self._key("queues"), 2 * MOST_QUEUES)

    def _key(self, *parts: str) -> str:
        return ":".join((self._spec.prefix, *parts))

    def _job(self, job: bytes) -> bytes:
        return self._key("job", "").encode() + job


def _queue(replies: Replies, now: float) -> _Queue:
    listed, queued, next_job, running, executions, abandoned, failed, workers, *scheduled = replies
    jobs = [_EXECUTION.sub(b"", execution) for execution in executions]
    known = bool(listed or queued or workers or any(scheduled))
    return _Queue(known, queued, next_job, running, jobs, abandoned, failed, workers, delayed_jobs(scheduled, now))


def _worker(host: bytes | None, queues: bytes | None, succeeded: bytes | None, failed: bytes | None) -> _Worker:
    return _Worker(text(host), frozenset(text(queues).split(",")), int(succeeded or 0) + int(failed or 0))


def _age(timestamp: bytes | None, now: float) -> float | None:
    return max(0.0, now - datetime.fromisoformat(timestamp.decode()).timestamp()) if timestamp else None
