"""What all the queues of one Sidekiq installation share: its processes, its counter, and its sets of delayed jobs."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from workerpool.sizing.sample import DUE_HORIZON_SECONDS, MOST_DUE_TIMES, Sample
from workerpool.sources.redis_link import Command, RedisLink
from workerpool.sources.redis_queues import MOST_QUEUES, MOST_WORKERS, Snapshots, checked, run_all, text
from workerpool.sources.sidekiq import jobs

SILENT_SECONDS = 35
"""A process that has missed three heartbeats is taken for dead, though its record lasts for a minute."""
PAGE_LASTS_SECONDS = 5
PAGE_BYTES = 2**18
FIRST_PAGE_JOBS = 20


@dataclass(frozen=True)
class Process:
    identity: str
    """Such as `hostname:pid:nonce`."""
    queues: frozenset[str]
    beat: bytes
    busy: int
    heard_at: float


@dataclass(frozen=True)
class Delayed:
    """The start of `schedule` or `retry`, whose members are whole jobs, of every queue."""

    due: int = 0
    """How many have fallen due, of the whole set."""
    times: tuple[float, ...] = ()
    queues: tuple[str, ...] = ()
    complete: bool = True

    def of(self, queues: Collection[str], now: float) -> Sample:
        fallen = bisect_right(self.times, now)
        # Processes move due jobs to their queues in order, so those still here are the latest that the page has.
        left = [index for index in range(max(0, fallen - self.due), fallen) if self.queues[index] in queues]
        beyond = 0 if self.complete or not left else max(0, self.due - fallen) * len(left) // fallen
        coming = zip(self.times[fallen:], self.queues[fallen:], strict=True)
        return Sample(
            waiting=len(left) + beyond,
            oldest_wait_seconds=now - self.times[left[0]] if left else 0.0,
            due_in_seconds=tuple(at - now for at, queue in coming if queue in queues),
        )

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.queues)


@dataclass(frozen=True)
class Snapshot:
    at: float
    queues: frozenset[str]
    """Those that have had a job, will have one soon, or have a process."""
    processes_of: Mapping[str, list[Process]]
    process_count: int
    processed: int
    dead: int
    delayed: tuple[Delayed, ...]


class Installation(Snapshots[Snapshot]):
    def __init__(self, redis: RedisLink, prefix: str) -> None:
        super().__init__()
        self._redis = redis
        self._prefix = prefix
        self._processes: dict[bytes, Process] = {}
        self._sets = [_DelayedSet(redis, prefix + name) for name in ("schedule", "retry")]

    async def take(self) -> tuple[Snapshot, float]:
        key, now = self._prefix, time.time()
        (listed, identities, processed, dead), *counts = await run_all(
            self._redis,
            [
                ("SRANDMEMBER", key + "queues", 2 * MOST_QUEUES),
                ("SRANDMEMBER", key + "processes", MOST_WORKERS),
                ("GET", key + "stat:processed"),
                ("ZCARD", key + "dead"),
            ],
            *(each.commands(now) for each in self._sets),
        )
        live = await self._live_processes(identities)
        delayed = tuple([await each.read(*count, now=now) for each, count in zip(self._sets, counts, strict=True)])
        processes_of = defaultdict(list)
        for process in live:
            for queue in process.queues:
                processes_of[queue].append(process)
        queues = frozenset(map(text, listed)).union(processes_of, *(each.names for each in delayed)) - {""}
        return Snapshot(now, queues, dict(processes_of), len(live), int(processed or 0), dead, delayed), 1

    async def _live_processes(self, identities: list[bytes]) -> list[Process]:
        known, prefix = self._processes, self._prefix.encode()
        (states,) = await run_all(
            self._redis,
            [("HMGET", prefix + each, "beat", "busy", *(() if each in known else ("info",))) for each in identities],
        )
        now, processes = time.monotonic(), {}
        for identity, (beat, busy, *info) in zip(identities, states, strict=True):
            if not beat:
                continue
            if info:
                processes[identity] = Process(text(identity), jobs.queues_of(jobs.parse(*info)), beat, int(busy), now)
            elif (process := known[identity]).beat == beat:
                processes[identity] = process
            else:
                processes[identity] = replace(process, beat=beat, busy=int(busy), heard_at=now)
        self._processes = processes
        return [process for process in processes.values() if now - process.heard_at < SILENT_SECONDS]


class _DelayedSet:
    def __init__(self, redis: RedisLink, key: str) -> None:
        self._redis = redis
        self._key = key
        self._page = Delayed()
        self._page_jobs = FIRST_PAGE_JOBS
        self._stale_at = 0.0

    def commands(self, now: float) -> list[Command]:
        return [("ZCOUNT", self._key, "-inf", now), ("ZCOUNT", self._key, "-inf", now + DUE_HORIZON_SECONDS)]

    async def read(self, due: int, in_sight: int, *, now: float) -> Delayed:
        if not in_sight:
            self._page, self._stale_at = Delayed(), 0.0
        elif time.monotonic() >= self._stale_at:
            await self._fetch(in_sight, now)
        return replace(self._page, due=due)

    async def _fetch(self, in_sight: int, now: float) -> None:
        """As many jobs as fit in PAGE_BYTES, going by the size of the last ones."""
        asked = self._page_jobs
        command = ("ZRANGEBYSCORE", self._key, "-inf", now + DUE_HORIZON_SECONDS, "WITHSCORES", "LIMIT", 0, asked)
        if (replies := await self._redis.run_if_small([command])) is None:
            self._page_jobs = 1
            return
        (page,) = checked([command], replies)
        payloads = page[::2]
        queues = tuple(str(jobs.parse(payload).get("queue", "")) for payload in payloads)
        self._page = Delayed(0, tuple(map(float, page[1::2])), queues, complete=len(payloads) >= in_sight)
        if payloads:
            self._page_jobs = max(1, min(MOST_DUE_TIMES, PAGE_BYTES * len(payloads) // (sum(map(len, payloads)) + 1)))
        if self._page.complete or self._page_jobs < 2 * asked:
            self._stale_at = time.monotonic() + PAGE_LASTS_SECONDS
