"""Looking into the messages that Celery keeps in Redis, a bounded few at a time, for their queues and their ETAs."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson

from workerpool.sources.redis_link import RedisLink

MOST_MESSAGES_READ = 100
MOST_BYTES_READ = 2**18
MOST_TAGS_READ = 1000
SHARED_FOR_SECONDS = 0.5


def readable(message_bytes: int) -> int:
    """How many messages of this size one reading may fetch."""
    return min(max(MOST_BYTES_READ // max(message_bytes, 1), 1), MOST_MESSAGES_READ)


def eta_of(payload: bytes) -> float:
    """Unix seconds, or zero for a task that has no ETA."""
    return _eta(_decode(payload))


def _decode(payload: bytes) -> Any:
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        return None


def _eta(message: Any) -> float:
    try:
        eta = datetime.fromisoformat(message["headers"]["eta"])
        return (eta if eta.tzinfo else eta.replace(tzinfo=UTC)).timestamp()
    except (LookupError, TypeError, ValueError):
        return 0.0


@dataclass(frozen=True, slots=True)
class Fetched:
    """A task that a worker holds."""

    queue: str
    eta: float
    size: int
    first_seen: float


def parse_fetched(payload: bytes, now: float) -> Fetched:
    match _decode(payload):
        case [message, _, str(routing_key)]:
            return Fetched(routing_key, _eta(message), len(payload), now)
    return Fetched("", 0.0, len(payload), now)


@dataclass(frozen=True, slots=True)
class Holdings:
    by_queue: Mapping[str, list[Fetched]] = field(default_factory=dict)
    unread_for_each_read: float = 0.0


class Unacked:
    """The hash where every worker of every queue keeps what it has fetched. Each entry is read once, for all pools."""

    def __init__(self, redis: RedisLink, prefix: str) -> None:
        self._redis = redis
        self._hash, self._index = f"{prefix}unacked", f"{prefix}unacked_index"
        self._known: dict[bytes, Fetched] = {}
        self._batch = 10
        self._holdings = Holdings()
        self._read_at = 0.0
        self._lock = asyncio.Lock()

    async def read(self) -> Holdings:
        async with self._lock:
            if time.monotonic() - self._read_at > SHARED_FOR_SECONDS:
                self._holdings = await self._read()
                self._read_at = time.monotonic()
        return self._holdings

    async def _read(self) -> Holdings:
        total, tags = await self._redis.run([("ZCARD", self._index), ("ZRANGE", self._index, -MOST_TAGS_READ, -1)])
        self._known = {tag: self._known[tag] for tag in tags if tag in self._known}
        if new := [tag for tag in tags if tag not in self._known][-self._batch :]:
            replies = await self._redis.run_if_small([("HMGET", self._hash, *new)])
            payloads = replies[0] if replies else []
            now = time.time()
            self._known |= {tag: parse_fetched(each or b"", now) for tag, each in zip(new, payloads, strict=False)}
            self._batch = readable(max((len(each or b"") for each in payloads), default=MOST_BYTES_READ))
        by_queue = defaultdict(list)
        for fetched in self._known.values():
            by_queue[fetched.queue].append(fetched)
        return Holdings(by_queue, max(0.0, total / len(self._known) - 1) if self._known else 0.0)


@dataclass(frozen=True, slots=True)
class Peek:
    """The messages at the two ends of a list."""

    length: int
    newest: bytes
    etas: tuple[float, ...]
    taken_at: float

    def due(self, length: int, now: float) -> int:
        """A list that is too long to read is judged by its sample, but never to have nothing that is due."""
        later = sum(eta > now for eta in self.etas)
        if not later:
            return length
        return max(round(length * (1 - later / len(self.etas))), int(length > len(self.etas)))
