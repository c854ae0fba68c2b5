"""A consumer group on Redis streams. An idle stream costs one command, and a busy one a second round trip."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from redis.exceptions import ResponseError

from workerpool.api.sources.redis_streams import RedisStreams
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context, Read
from workerpool.sources.redis_link import Command, RedisLink, fields, share_redis

MOST_ENTRIES_COUNTED = 100
"""Counting entries fetches their payloads, so a longer backlog is estimated."""
MOST_LARGE_ENTRIES_COUNTED = 2
MOST_AGES_READ = 1000

Group = dict[bytes, Any]


@asynccontextmanager
async def open_reader(spec: RedisStreams, context: Context) -> AsyncIterator[Read]:
    async with share_redis(spec, context) as redis:
        yield _Reader(spec, redis).read


class _Reader:
    def __init__(self, spec: RedisStreams, redis: RedisLink) -> None:
        self._spec = spec
        self._redis = redis
        self._streams = tuple(dict.fromkeys(spec.streams))
        self._overview: list[Command] = [("XINFO", "GROUPS", stream) for stream in self._streams]
        if spec.dead_letter_stream:
            self._overview.append(("XLEN", spec.dead_letter_stream))
        self._countable = MOST_ENTRIES_COUNTED
        self._lost_entries: dict[str, int] = {}
        self._idle: tuple[list[Any], Sample] | None = None

    async def read(self) -> Sample:
        overview = await self._redis.run(self._overview)
        if self._idle and self._idle[0] == overview:
            return self._idle[1]
        groups = [self._group(stream, reply) for stream, reply in zip(self._streams, overview, strict=False)]
        dead_letters = _checked(overview[-1], self._spec.dead_letter_stream) if self._spec.dead_letter_stream else None
        sample = await self._look_closer(groups, dead_letters)
        idle = all(group.get(b"lag") == group[b"pending"] == 0 for group in groups)
        self._idle = (overview, sample) if idle else None
        return sample

    def _group(self, stream: str, reply: Any) -> Group:
        for group in map(fields, _checked(reply, stream)):
            if group[b"name"] == self._spec.group.encode():
                return group
        problem = f'stream "{stream}" has no consumer group "{self._spec.group}"'
        raise SourceError("QueueMissing", f"{problem}: check the name, or have a worker create it")

    async def _look_closer(self, groups: list[Group], dead_letters: int | None) -> Sample:
        commands: list[Command] = [("TIME",)]
        for stream, group in zip(self._streams, groups, strict=True):
            counted = _counters_known(group)
            entries = self._countable if group.get(b"lag") is None else 1
            commands += [
                ("XLEN", stream) if counted else ("XINFO", "STREAM", stream),
                ("XRANGE", stream, b"(" + group[b"last-delivered-id"], "+", "COUNT", entries),
                ("XPENDING", stream, self._spec.group),
                ("XPENDING", stream, self._spec.group, "-", "+", MOST_AGES_READ),
            ]
        run = self._redis.run_if_small if self._countable == MOST_ENTRIES_COUNTED else self._redis.run
        if (replies := await run(commands)) is None:
            self._countable = MOST_LARGE_ENTRIES_COUNTED
            return await self._look_closer(groups, dead_letters)
        (seconds, microseconds), *details = replies
        now = int(seconds) + int(microseconds) / 1e6

        waiting = 0
        arrived: list[Any] = []
        waits: list[float | None] = []
        jobs: defaultdict[bytes, int] = defaultdict(int)
        ages: defaultdict[bytes, list[float]] = defaultdict(list)
        ids: defaultdict[bytes, set[str]] = defaultdict(set)
        for index, (stream, group) in enumerate(zip(self._streams, groups, strict=True)):
            size, undelivered, summary, pending = (
                _checked(each, stream) for each in details[4 * index : 4 * index + 4]
            )
            info = {b"length": size} if _counters_known(group) else fields(size)
            lag = self._true_lag(stream, group.get(b"lag"), caught_up=not undelivered)
            backlog = _backlog(lag, info, undelivered, self._countable)
            waiting += backlog
            arrived.append(
                group[b"entries-read"] + group[b"lag"] if _counters_known(group) else info.get(b"entries-added")
            )
            waits.append(_age(undelivered[0][0], now) if backlog else 0.0)
            for consumer, held in summary[3] or ():
                jobs[consumer] += int(held)
            for entry_id, consumer, idle_milliseconds, _ in pending:
                ids[consumer].add(f"{index}/{entry_id.decode()}")
                ages[consumer].append(idle_milliseconds / 1000)
        return Sample(
            waiting=waiting,
            running=sum(group[b"pending"] for group in groups),
            arrived=None if None in arrived else sum(arrived),
            oldest_wait_seconds=max((wait for wait in waits if wait is not None), default=None),
            dead_letters=dead_letters,
            holders=tuple(_holder(consumer, held, ages[consumer], ids[consumer]) for consumer, held in jobs.items()),
        )

    def _true_lag(self, stream: str, lag: int | None, *, caught_up: bool) -> int | None:
        """Redis 7.0 goes on counting entries that were trimmed before they were read, even after catching up."""
        if lag is None:
            return None
        if caught_up:
            self._lost_entries[stream] = lag
        elif lag < self._lost_entries.get(stream, 0):
            del self._lost_entries[stream]
        return lag - self._lost_entries.get(stream, 0)


def _checked(reply: Any, stream: str) -> Any:
    if not isinstance(reply, ResponseError):
        return reply
    if "no such key" in str(reply):
        problem = f'stream "{stream}" does not exist'
        raise SourceError(
            "QueueMissing", f"{problem}: check the name and the database number, or have a worker create it"
        )
    if str(reply).startswith("WRONGTYPE"):
        raise SourceError("QueueMissing", f'"{stream}" is not a stream: check the name and the kind of source')
    raise SourceError("BadReply", f'Redis refused to describe stream "{stream}": it needs Redis 6.2 or later')


def _counters_known(group: Group) -> bool:
    """They are nil after a deletion ahead of the group, for a group created at `$`, and before Redis 7."""
    return group.get(b"lag") is not None and group.get(b"entries-read") is not None


def _backlog(lag: int | None, info: dict[bytes, Any], undelivered: list[Any], countable: int) -> int:
    length: int = info[b"length"]
    if not undelivered:
        return 0
    if lag is not None:
        return min(max(lag, 1), length)  # After a trim, lag still counts the entries that are gone.
    if len(undelivered) < countable:
        return len(undelivered)
    first, next_up, last = (
        _milliseconds(entry[0]) for entry in (info[b"first-entry"], undelivered[0], info[b"last-entry"])
    )
    return max(len(undelivered), round(length * (last - next_up + 1) / (last - first + 1)))


def _milliseconds(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[0])


def _age(entry_id: bytes, now: float) -> float | None:
    """None where the producer numbers its own entries, so that an id is not a time."""
    added_at = _milliseconds(entry_id) / 1000
    return max(0.0, now - added_at) if 1e9 < added_at < now + 60 else None


def _holder(consumer: bytes, jobs: int, ages: list[float], ids: set[str]) -> Holder:
    newest = min(ages, default=None) if len(ages) >= jobs else None
    return Holder(consumer.decode(errors="replace"), jobs, max(ages, default=None), newest, frozenset(ids))
