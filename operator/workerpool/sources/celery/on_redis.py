"""Celery on Redis: a list for each queue and priority, a hash of fetched tasks, and heartbeats over pub/sub."""

import base64
import heapq
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import orjson

from workerpool.api.sources.celery import Celery
from workerpool.sizing.sample import DUE_HORIZON_SECONDS, MOST_DUE_TIMES, Sample
from workerpool.sources.celery.backlog import Backlog, Transport
from workerpool.sources.celery.heartbeats import Roster
from workerpool.sources.celery.redis_messages import Peek, Unacked, eta_of, readable
from workerpool.sources.endpoint import Endpoint
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context
from workerpool.sources.redis_link import Command, RedisLink, Subscription, share_redis

USUAL_SEPARATORS = ("\x06\x16", ":")
PRIORITIES = range(1, 10)
PEEK_SECONDS = 5
"""How often a list that had no ETAs is looked into again, while it keeps changing."""
START_SECONDS = 10
"""An idle worker has started a task that it fetched, and said so, well within this."""


@asynccontextmanager
async def open_transport(spec: Celery, broker: Endpoint, context: Context) -> AsyncIterator[Transport]:
    # Pods are told apart by name, so any database will do, and the ACL need not depend on it.
    pattern = re.sub(r"[*?\[\]\\]", r"\\\g<0>", spec.key_prefix or "") + "/*.celeryev/worker.*"
    async with share_redis(spec, context) as redis, context.links.share(_On(redis, pattern), broker) as events:
        yield _Redis(spec, redis, events)


@dataclass(frozen=True)
class _On:
    """Equal for the pools that may share heartbeats."""

    redis: RedisLink
    pattern: str

    def __call__(self, _: Endpoint) -> "_Events":
        return _Events(self.redis, self.pattern)


class _Events:
    def __init__(self, redis: RedisLink, pattern: str) -> None:
        self.roster = Roster()
        self._subscribing = redis.subscribe(pattern, self._hear)
        self._subscription: Subscription | None = None
        self._stack = AsyncExitStack()

    async def listening_since(self) -> float:
        self._subscription = self._subscription or await self._stack.enter_async_context(self._subscribing)
        return await self._subscription.listening_since()

    async def close(self) -> None:
        await self._stack.aclose()

    def _hear(self, _: bytes, message: bytes) -> None:
        self.roster.hear(base64.b64decode(orjson.loads(message)["body"]), time.monotonic())


class _Redis:
    def __init__(self, spec: Celery, redis: RedisLink, events: _Events) -> None:
        self.roster = events.roster
        self._redis = redis
        self._events = events
        self._queues = tuple(dict.fromkeys(spec.queues))
        self._lists = _lists(self._queues, spec)
        self._dead_lists = _lists([spec.dead_letter_queue], spec) if spec.dead_letter_queue else None
        self._unacked = redis.shared(Unacked, spec.key_prefix or "")
        self._peeks: dict[str, Peek] = {}

    async def listening_since(self) -> float:
        return await self._events.listening_since()

    async def backlog(self) -> Backlog:
        lengths = await self._lengths(self._lists)
        dead_letters = sum((await self._lengths(self._dead_lists)).values()) if self._dead_lists else None
        await self._peek(lengths)
        holdings = await self._unacked.read()
        now = time.time()

        fetched = [each for queue in self._queues for each in holdings.by_queue.get(queue, ())]
        due = [each for each in fetched if each.eta <= now]
        later = [each for each in fetched if each.eta > now]
        etas = [each.eta for each in later] + [eta for peek in self._peeks.values() for eta in peek.etas]
        soon = (eta - now for eta in etas if 0 < eta - now <= DUE_HORIZON_SECONDS)
        queued = Sample(
            waiting=sum(self._peeks[key].due(length, now) for key, length in lengths.items()),
            dead_letters=dead_letters,
            due_in_seconds=tuple(heapq.nsmallest(MOST_DUE_TIMES, soon)),
        )
        all_later = len(later) * (1 + holdings.unread_for_each_read)
        return Backlog(
            queued,
            reserved=len(due),
            long_reserved=sum(now - max(each.first_seen, each.eta) > START_SECONDS for each in due),
            perhaps_due=round(len(due) * holdings.unread_for_each_read),
            needs_a_worker=all_later > readable(max((each.size for each in later), default=0)),
        )

    async def _lengths(self, lists: tuple[str, ...]) -> dict[str, int]:
        """Of those that exist. Redis removes a list that is empty, so an idle queue costs one command."""
        if await self._redis.run([("EXISTS", *lists)]) == [0]:
            return {}
        lengths = await self._redis.run([("LLEN", key) for key in lists])
        # A key such as "reports:1" may well be someone else's, but the queue's own name must be a list.
        if not isinstance(lengths[0], int):
            raise SourceError("QueueMissing", f'"{lists[0]}" is not a list: check the name and the kind of source')
        return {key: length for key, length in zip(lists, lengths, strict=True) if isinstance(length, int) and length}

    async def _peek(self, lengths: dict[str, int]) -> None:
        """Tasks with an ETA wait in the list like any other while no worker has fetched them."""
        now = time.monotonic()
        heads = await self._ask_if_small([("LINDEX", key, 0) for key in lengths])
        newest = {key: head or b"" for key, head in zip(lengths, heads, strict=True)}
        stale = [key for key in lengths if self._is_stale(key, lengths[key], newest[key], now)]
        counts = [readable(len(newest[key]) * len(stale)) if newest[key] else 1 for key in stale]
        ends = [command for key, n in zip(stale, counts, strict=True) for command in _ends(key, lengths[key], n)]
        ranges = [payloads or [] for payloads in await self._ask_if_small(ends)]
        for key, head, tail in zip(stale, ranges[::2], ranges[1::2], strict=True):
            self._peeks[key] = Peek(lengths[key], newest[key], tuple(map(eta_of, head + tail)), now)
        self._peeks = {key: self._peeks[key] for key in lengths}

    def _is_stale(self, key: str, length: int, newest: bytes, now: float) -> bool:
        if not (last := self._peeks.get(key)):
            return True
        changed = (length, newest) != (last.length, last.newest)
        return changed and (now - last.taken_at > PEEK_SECONDS or any(last.etas) or bool(eta_of(newest)))

    async def _ask_if_small(self, commands: list[Command]) -> list[Any]:
        return await self._redis.run_if_small(commands) or [None] * len(commands)


def _ends(key: str, length: int, messages: int) -> list[Command]:
    """Both ends of a list, so that a batch of tasks for later does not hide the backlog before it."""
    newest = (messages + 1) // 2
    return [("LRANGE", key, 0, newest - 1), ("LRANGE", key, max(newest, length - messages // 2), length - 1)]


def _lists(queues: Iterable[str], spec: Celery) -> tuple[str, ...]:
    """Every priority, so that it does not matter which `priority_steps` the workers have."""
    separators = (spec.priority_separator,) if spec.priority_separator else USUAL_SEPARATORS
    suffixes = ["", *(f"{separator}{priority}" for separator in separators for priority in PRIORITIES)]
    return tuple(dict.fromkeys(f"{spec.key_prefix or ''}{queue}{suffix}" for suffix in suffixes for queue in queues))
