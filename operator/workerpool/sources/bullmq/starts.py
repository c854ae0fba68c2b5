"""How many jobs have started on one queue.

BullMQ's stream of events has every attempt, even under `removeOnComplete`. Bull has no such stream, and a fast queue's
is too much to read. There the counter of job ids serves, which misses retries and takes a duplicate for a job.
"""

import time
from typing import Any

from workerpool.sources.redis_link import Command, RedisLink, fields

MOST_EVENTS = 1000
MOST_EVENT_BYTES = 2**18
"""Events carry the jobs' return values."""
REST_SECONDS = 60


class Starts:
    def __init__(self, redis: RedisLink, events_key: str) -> None:
        self._redis = redis
        self._key = events_key
        self._cursor: bytes | None = None
        self._rest_until = 0.0
        self._left_queue: int | None = None
        self._added = 0
        self.count = 0

    async def fetch(self) -> list[Any] | None:
        """The events since the last reading, or None if they cannot all be had."""
        if time.monotonic() < self._rest_until:
            return None
        cursor = self._cursor
        # The cursor's own event is asked for again: if it has been trimmed away, so may later ones have been.
        command: Command = ("XRANGE", self._key, cursor or b"-", "+", "COUNT", MOST_EVENTS)
        if cursor is None:
            command = ("XREVRANGE", self._key, "+", "-", "COUNT", 1)
        (events,) = await self._redis.run_if_small([command]) or [None]
        if not isinstance(events, list) or len(events) >= MOST_EVENTS or _size(events) > MOST_EVENT_BYTES:
            self._rest_until = time.monotonic() + REST_SECONDS
            return None
        return events

    def take(self, events: list[Any] | None, added: int, not_started: int) -> None:
        """`added` is the counter of job ids, and `not_started` is how many jobs are waiting or delayed."""
        if events and events[0][0] == self._cursor:
            self.count += sum(fields(event).get(b"event") == b"active" for _, event in events[1:])
        elif self._left_queue is not None and added >= self._added:
            self.count += added - not_started - self._left_queue
        self._cursor = events[-1][0] if events else None
        self._added, self._left_queue = added, added - not_started


def _size(events: list[Any]) -> int:
    return sum(sum(map(len, event)) for _, event in events)
