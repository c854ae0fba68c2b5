"""What the job frameworks that live in Redis have in common."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from workerpool.api.sources.redis import ALL_QUEUES, ListedQueues
from workerpool.sizing.sample import DUE_HORIZON_SECONDS, MOST_DUE_TIMES, Holder, Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Read
from workerpool.sources.redis_link import Command, RedisLink, Replies, error_code

IDLE_REFRESH_SECONDS = 20
MOST_QUEUES = 500
MOST_JOBS_TRACED = 1000
"""Beyond this many running jobs in a queue, the rest are counted but not traced to their workers."""
MOST_WORKERS = 2000

T = TypeVar("T")


class RunningJob(NamedTuple):
    worker: str
    seconds: float | None
    attempt: str | None = None
    """The same at a second worker only if it was interrupted at the first: a retry after a failure differs."""


def holders_of(jobs: Iterable[RunningJob], idle: Iterable[str] = ()) -> tuple[Holder, ...]:
    held: defaultdict[str, list[RunningJob]] = defaultdict(list, {worker: [] for worker in sorted(idle)})
    for job in jobs:
        held[job.worker].append(job)
    holders = []
    for worker, own in held.items():
        ages = [max(0.0, job.seconds) for job in own if job.seconds is not None]
        attempts = frozenset(job.attempt for job in own if job.attempt)
        holders.append(Holder(worker, len(own), max(ages, default=None), min(ages, default=None), attempts))
    return tuple(holders)


class Finished:
    """Jobs that have started and no longer run. The two are not read at one instant, so it is kept from falling."""

    def __init__(self) -> None:
        self._most: int | None = None
        self.count = 0

    def take(self, started: int, running: int) -> None:
        ended = started - running
        before = ended if self._most is None else self._most
        self.count += max(0, ended - before)
        # A deeper fall is no accident of timing, and waiting to make it up would hide the jobs that finish meanwhile.
        self._most = min(max(before, ended), ended + running + 1)


class Snapshots(ABC, Generic[T]):
    """Something that many pools need from one Redis. Those that ask together, or soon after, get the same answer."""

    def __init__(self) -> None:
        self._latest: asyncio.Task[T] | None = None
        self._due = 0.0

    @abstractmethod
    async def take(self) -> tuple[T, float]:
        """The answer, and for how many seconds it will do."""

    async def read(self) -> T:
        if self._latest is None or (self._latest.done() and time.monotonic() >= self._due):
            self._latest = asyncio.create_task(self._take())
            self._latest.add_done_callback(lambda task: task.cancelled() or task.exception())  # All may have left.
        return await asyncio.shield(self._latest)

    async def _take(self) -> T:
        started = time.monotonic()
        answer, seconds = await self.take()
        self._due = started + seconds - 0.5  # Pools ask each second, give or take.
        return answer


async def run_all(redis: RedisLink, *groups: Sequence[Command]) -> list[Replies]:
    """In one round trip, a list of replies for each group of commands. Any error is the reading's."""
    commands = [command for group in groups for command in group]
    replies = iter(checked(commands, await redis.run(commands)))
    return [[next(replies) for _ in group] for group in groups]


def checked(commands: Sequence[Command], replies: Replies) -> Replies:
    for command, reply in zip(commands, replies, strict=True):
        if isinstance(reply, Exception):
            if error_code(reply) == "CROSSSLOT":
                raise SourceError(
                    "InvalidSource", "on Redis Cluster, the prefix or the queue's name needs its {braces}"
                )
            if error_code(reply) == "WRONGTYPE":
                raise SourceError("BadReply", "a key of the queue holds something else: check the kind of source")
            raise SourceError("BadReply", f"Redis refused {command[0]!s}: it needs Redis 6.2 or later")
    return replies


def glancing(redis: RedisLink, read: Read, glance: Callable[[], Sequence[Command]]) -> Read:
    """Spares an idle queue the full reading, for as long as a glance shows no count above zero and nothing new."""
    last: Sample | None = None
    idle_until = 0.0
    commands: Sequence[Command] = ()
    seen: Replies | None = None

    async def read_unless_idle() -> Sample:
        nonlocal last, idle_until, commands, seen
        replies = None
        if last and idle_until:
            replies = await redis.run(commands)
            if replies == seen and time.monotonic() < idle_until:
                return last
        seen = None
        before, last = last, await read()
        idle_until = 0.0
        if last == before and not (last.waiting or last.running or last.orphaned or last.due_in_seconds):
            idle_until = time.monotonic() + IDLE_REFRESH_SECONDS * random.uniform(0.5, 1)
            commands = glance()
            if replies is not None and not any(reply for reply in replies if isinstance(reply, int)):
                seen = replies
        return last

    return read_unless_idle


def chosen_queues(spec: ListedQueues, listed: Iterable[str]) -> list[str]:
    if ALL_QUEUES not in spec.queues:
        return list(dict.fromkeys(spec.queues))
    queues = sorted(set(listed) - set(spec.exclude_queues))
    if len(queues) > MOST_QUEUES:
        raise SourceError("InvalidSource", f'"*" stands for over {MOST_QUEUES} queues: list the ones that matter')
    return queues


def never_used(framework: str, queues: Sequence[str], settings: str) -> SourceError:
    """The pool then gets one pod, whose worker either makes the queue known or shows that the name is wrong."""
    names = ", ".join(f'"{queue}"' for queue in queues[:3])
    problem = f"Redis has no trace of a {framework} job or worker for {names}"
    return SourceError("QueueMissing", f"{problem}: check {settings} and the database number")


def delayed_commands(key: str, now: float, ticks_a_second: float = 1) -> list[Command]:
    """For a sorted set of job ids whose scores are due times."""
    due, horizon = repr(now * ticks_a_second), repr((now + DUE_HORIZON_SECONDS) * ticks_a_second)
    return [
        ("ZCOUNT", key, "-inf", due),
        ("ZRANGE", key, 0, 0, "WITHSCORES"),
        ("ZRANGEBYSCORE", key, f"({due}", horizon, "WITHSCORES", "LIMIT", 0, MOST_DUE_TIMES),
    ]


def delayed_jobs(replies: Replies, now: float, ticks_a_second: float = 1) -> Sample:
    """Only workers move a job that has fallen due to its queue, so with none running it has to count from here."""
    due, first, coming = replies
    return Sample(
        waiting=due,
        oldest_wait_seconds=max(0.0, now - float(first[1]) / ticks_a_second) if due and first else 0.0,
        due_in_seconds=tuple(float(score) / ticks_a_second - now for score in coming[1::2]),
    )


def soonest(due_in_seconds: Iterable[Iterable[float]]) -> tuple[float, ...]:
    return tuple(sorted(seconds for each in due_in_seconds for seconds in each)[:MOST_DUE_TIMES])


def longest(waits: Sequence[float | None]) -> float | None:
    """Zero only if every queue is known to be empty."""
    return max(filter(None, waits), default=None if None in waits else 0.0)


def text(reply: Any) -> str:
    return reply.decode(errors="replace") if reply else ""
