"""One queue. The first round trip reads its lists, and the second the jobs that are running or next."""

import asyncio
import base64
from collections import deque

import orjson

from workerpool.sizing.sample import Sample
from workerpool.sources.bullmq.starts import Starts
from workerpool.sources.redis_link import Command, RedisLink, Replies
from workerpool.sources.redis_queues import (
    MOST_JOBS_TRACED,
    Finished,
    RunningJob,
    delayed_commands,
    delayed_jobs,
    holders_of,
    longest,
    run_all,
    text,
)

TICKS_A_SECOND = 1000 * 4096
"""A delayed job's score is its due time in milliseconds, followed by twelve bits of a counter."""
RATE_LIMIT_MEMORY_READINGS = 15
_MARKER = b"0:"
"""Before version 5, an element of the wait list that wakes a worker and is no job."""


class Queue:
    def __init__(self, redis: RedisLink, prefix: str, name: str) -> None:
        self._redis = redis
        self._prefix = f"{prefix}:{name}:"
        self._starts = Starts(redis, self._prefix + "events")
        self._finished = Finished()
        self._unlocked: set[bytes] = set()
        self._next_since: dict[bytes, float] = {}
        self._empty_at = 0.0
        self._recent: deque[tuple[bool, int]] = deque(maxlen=RATE_LIMIT_MEMORY_READINGS)
        self.client_name = f"{prefix}:{base64.b64encode(name.encode()).decode()}"
        """What a worker with no name calls its connection."""
        self.known = False
        """A producer or a worker has been seen to use it."""
        self.untraced = 0
        """Running jobs that do not say which worker has them."""

    def glance(self) -> list[Command]:
        key = self._prefix
        return [
            ("EXISTS", key + "wait", key + "paused", key + "prioritized", key + "active"),
            ("GET", key + "id"),
            ("ZRANGE", key + "delayed", 0, 0, "WITHSCORES"),
        ]

    async def read(self, now: float) -> Sample:
        key = self._prefix
        overview = run_all(
            self._redis,
            [("LLEN", key + "wait"), ("LLEN", key + "paused"), ("ZCARD", key + "prioritized")],
            [("ZCARD", key + "delayed"), ("ZCARD", key + "waiting-children")],
            [("LINDEX", key + "wait", -1), ("LINDEX", key + "paused", -1)],
            [("ZRANGE", key + "prioritized", 0, 0), ("ZRANGE", key + "prioritized", -1, -1)],
            [("LLEN", key + "active"), ("LRANGE", key + "active", 0, MOST_JOBS_TRACED - 1)],
            [("GET", key + "id"), ("ZCARD", key + "failed"), ("EXISTS", key + "meta", key + "stalled-check")],
            [
                ("HMGET", key + "meta", "paused", "concurrency", "max"),
                ("EXISTS", key + "meta-paused"),
                ("GET", key + "limiter"),
            ],
            delayed_commands(key + "delayed", now, TICKS_A_SECOND),
        )
        replies, events = await asyncio.gather(overview, self._starts.fetch())
        ready, later, tails, ranked, (active, active_ids), (added, failed, used), limits, due = replies
        (paused, concurrency, rate_limit), bull_paused, permits_used = limits
        ends = [job for job in (*tails, *ranked[0], *ranked[1]) if job]
        next_ids = [job for job in ends if not job.startswith(_MARKER)]
        queued = sum(ready) - (len(ends) - len(next_ids))
        job_ids = [job for job in active_ids if not job.startswith(_MARKER)]
        active -= len(active_ids) - len(job_ids)

        job = key.encode()
        next_jobs, jobs, locks = await run_all(
            self._redis,
            [("HMGET", job + id_, "timestamp", "delay", "opts", "processedOn") for id_ in next_ids],
            [("HMGET", job + id_, "pb", "processedOn") for id_ in job_ids],
            [("EXISTS", job + id_ + b":lock") for id_ in job_ids],
        )

        self.known |= bool(added or used)
        self._starts.take(events, int(added or 0), queued + sum(later))
        self._finished.take(self._starts.count, active)
        # A job also has no lock for a moment as it starts and as it ends.
        unlocked = {id_ for id_, locked in zip(job_ids, locks, strict=True) if not locked}
        stalled, self._unlocked = len(unlocked & self._unlocked), unlocked
        # No ids: a job that runs in steps moves to another worker by design, and an interrupted one keeps its `pb`.
        traced = [
            RunningJob(text(worker), now - int(started) / 1000 if started else None)
            for id_, (worker, started) in zip(job_ids, jobs, strict=True)
            if worker and id_ not in unlocked
        ]
        self.untraced = active - len(unlocked) - len(traced)
        delayed = delayed_jobs(due, now, TICKS_A_SECOND)
        wait = self._oldest_wait(dict(zip(next_ids, next_jobs, strict=True)), now) if queued else 0.0
        self._empty_at = self._empty_at if queued else now
        return Sample(
            waiting=queued + delayed.waiting,
            running=active - stalled,
            oldest_wait_seconds=longest([wait, delayed.oldest_wait_seconds]),
            dead_letters=failed,
            finished=self._finished.count,
            holders=holders_of(traced),
            orphaned=stalled,
            due_in_seconds=delayed.due_in_seconds,
            paused=bool(paused or bull_paused),
            most_jobs_at_once=self._cap(concurrency, _rate_limited(permits_used, rate_limit), active),
        )

    def _oldest_wait(self, next_jobs: dict[bytes, Replies], now: float) -> float | None:
        self._next_since = {id_: self._next_since.get(id_, now) for id_ in next_jobs}
        # Nothing records when a retry was queued, or when a parent's children finished.
        since = [_ready_at(*job) or self._next_since[id_] for id_, job in next_jobs.items()]
        return max(0.0, now - max(min(since), self._empty_at)) if since else None

    def _cap(self, concurrency: bytes | None, rate_limited: bool, active: int) -> int | None:
        """Workers that use up the rate limit are enough workers."""
        self._recent.append((rate_limited, active))
        caps = [int(concurrency)] if concurrency else []
        if any(limited for limited, _ in self._recent):
            caps.append(max(1, *(running for _, running in self._recent)))
        return min(caps, default=None)


def _ready_at(added: bytes | None, delay: bytes | None, options: bytes | None, tried: bytes | None) -> float | None:
    if not added or tried:
        return None
    # `delay` is cleared when the job falls due, but its options keep it.
    asked_for = orjson.loads(options or b"{}").get("delay")
    return (float(added) + max(float(delay or 0), float(asked_for or 0))) / 1000


def _rate_limited(permits_used: bytes | None, limit: bytes | None) -> bool:
    """`rateLimit()` uses up every permit there could be. A limit set in a Worker's options is not kept in Redis."""
    return float(permits_used or 0) >= float(limit or 2**52) > 0
