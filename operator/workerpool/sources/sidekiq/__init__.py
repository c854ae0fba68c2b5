"""Sidekiq 6 to 8. Queues are read live, but a process reports its jobs only at each heartbeat."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from workerpool.api.sources.sidekiq import Sidekiq
from workerpool.sizing.sample import Sample
from workerpool.sources.reader import Context, Read
from workerpool.sources.redis_bookmark import Bookmark
from workerpool.sources.redis_link import Command, RedisLink, share_redis
from workerpool.sources.redis_queues import (
    Finished,
    RunningJob,
    checked,
    chosen_queues,
    holders_of,
    longest,
    never_used,
    soonest,
)
from workerpool.sources.sidekiq import jobs
from workerpool.sources.sidekiq.installation import Installation, Process, Snapshot

HEARTBEAT_SECONDS = 10
SETTLE_AFTER_JOBS = 200


@asynccontextmanager
async def open_reader(spec: Sidekiq, context: Context) -> AsyncIterator[Read]:
    async with share_redis(spec, context) as redis:
        yield _Reader(spec, redis).read


@dataclass(frozen=True)
class _Work:
    queue: str | None
    """None if the jobs were too large to read."""
    started_at: float | None
    attempt: str | None


class _Reader:
    def __init__(self, spec: Sidekiq, redis: RedisLink) -> None:
        self._spec = spec
        self._redis = redis
        self._prefix = f"{spec.namespace}:" if spec.namespace else ""
        self._installation = redis.shared(Installation, self._prefix)
        self._known = False
        self._bookmarks: dict[str, Bookmark] = {}
        self._work: dict[str, tuple[bytes, list[_Work]]] = {}
        self._flow = _Flow()
        self._idle: tuple[object, Sample] | None = None

    async def read(self) -> Sample:
        shared = await self._installation.read()
        names = chosen_queues(self._spec, shared.queues)
        lengths = await self._redis.run(commands := [("LLEN", self._key(name)) for name in names])
        processes = {each.identity: each for name in names for each in shared.processes_of.get(name, ())}
        due_soon = any(not each.names.isdisjoint(names) for each in shared.delayed)
        alone = len(processes) == shared.process_count and all(
            each.queues.issubset(names) for each in processes.values()
        )
        dead_letters = shared.dead if shared.queues.issubset(names) else None

        state = None
        if not (any(lengths) or due_soon or any(each.busy for each in processes.values())):
            state = (processes.keys(), alone and shared.processed, dead_letters)
            if self._idle and self._idle[0] == state:
                return self._idle[1]
        self._known |= any(checked(commands, lengths)) or not shared.queues.isdisjoint(names)
        if not self._known:
            raise never_used("Sidekiq", self._spec.queues, "the queues' names, the namespace")

        (waits, left_queues), _ = await asyncio.gather(
            self._look_at_queues(dict(zip(names, lengths, strict=True)), shared.at), self._read_work(processes.values())
        )
        # A job may have ended since the heartbeat, so it is known to have lasted only until then.
        running = [
            RunningJob(identity, jobs.age(work.started_at, float(beat)), work.attempt)
            for identity, (beat, held) in self._work.items()
            for work in held
            if work.queue is None or work.queue in names
        ]
        # A process that is busy with another queue's job is not idle, and nothing here can say so.
        idle = [identity for identity, process in processes.items() if not process.busy]
        delayed = [each.of(set(names), shared.at) for each in shared.delayed]
        sample = Sample(
            waiting=sum(lengths) + sum(each.waiting for each in delayed),
            running=len(running),
            oldest_wait_seconds=longest(waits + [each.oldest_wait_seconds for each in delayed]),
            dead_letters=dead_letters,
            finished=self._flow.take(shared, running, left_queues, alone=alone),
            holders=holders_of(running, idle),
            lists_idle=True,
            prefetched=sum(each.waiting for each in delayed),  # No thread can take them before a process has polled.
            due_in_seconds=soonest(each.due_in_seconds for each in delayed),
            lag_seconds=HEARTBEAT_SECONDS,
        )
        self._idle = (state, sample) if state else None
        return sample

    async def _look_at_queues(self, lengths: dict[str, int], now: float) -> tuple[list[float | None], int]:
        """The oldest wait in each, and how many jobs are known to have left them since the last look."""
        self._bookmarks = {name: self._bookmarks.get(name) or Bookmark(self._key(name)) for name in lengths}
        commands: list[Command] = []
        for name in filter(lengths.get, lengths):
            commands += [*self._bookmarks[name].commands(), ("LINDEX", self._key(name), -1)]
        replies = await self._redis.run_if_small(commands)
        waits: list[float | None] = []
        departed = 0
        for name, bookmark in self._bookmarks.items():
            departed -= bookmark.departed
            if lengths[name] and replies:
                (*marks, oldest), replies = replies[:4], replies[4:]
                bookmark.take(*marks)
                waits.append(jobs.age(jobs.parse(oldest).get("enqueued_at"), now))
            else:
                bookmark.take(lengths[name])
                waits.append(None if lengths[name] else 0.0)
            departed += bookmark.departed
        return waits, departed

    async def _read_work(self, processes: Collection[Process]) -> None:
        """It holds whole jobs, so it is fetched once for each heartbeat."""
        busy = [process for process in processes if process.busy]
        news = [process for process in busy if self._work.get(process.identity, (None,))[0] != process.beat]
        for process, work in zip(news, await asyncio.gather(*map(self._work_of, news)), strict=True):
            self._work[process.identity] = (process.beat, work)
        self._work = {process.identity: self._work[process.identity] for process in busy}

    async def _work_of(self, process: Process) -> list[_Work]:
        # The key was renamed during version 6.
        commands = [("HVALS", f"{self._prefix}{process.identity}:{name}") for name in ("work", "workers")]
        if (replies := await self._redis.run_if_small(commands)) is None:
            return [_Work(None, None, None)] * process.busy
        return [_work(entry) for entries in checked(commands, replies) for entry in entries]

    def _key(self, queue: str) -> str:
        return f"{self._prefix}queue:{queue}"


def _work(entry: bytes) -> _Work:
    work = jobs.parse(entry)
    job = jobs.parse(work.get("payload"))
    return _Work(work.get("queue"), work.get("run_at"), f"{job.get('jid')}/{job.get('retry_count')}")


class _Flow:
    """Finished jobs. Sidekiq has one counter for all queues, which will do only while no process serves another.

    Otherwise there are two lower bounds on the jobs that started, and the greater serves. Those seen to leave the
    queue are all of them under a backlog. Those seen in heartbeats are all of them if they outlast a heartbeat.
    """

    def __init__(self) -> None:
        self._processed: int | None = None
        self._attempts: set[str | None] = set()
        self._settled = self._left_queues = self._sighted = 0
        self._estimate = Finished()
        self._count = 0

    def take(self, shared: Snapshot, running: list[RunningJob], left_queues: int, *, alone: bool) -> int:
        attempts = {job.attempt for job in running}
        self._left_queues += left_queues
        self._sighted += len(attempts - self._attempts)
        started = self._settled + max(self._left_queues, self._sighted)
        if started - self._settled >= SETTLE_AFTER_JOBS:  # So that the bound that led before cannot hide the other.
            self._settled, self._left_queues, self._sighted = started, 0, 0
        before = self._estimate.count
        self._estimate.take(started, len(running))
        if alone and self._processed is not None:
            self._count += max(0, shared.processed - self._processed)
        else:
            self._count += self._estimate.count - before
        self._processed, self._attempts = shared.processed if alone else None, attempts
        return self._count
