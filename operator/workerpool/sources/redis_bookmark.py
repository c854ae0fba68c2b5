"""Counting the jobs that leave a Redis list, which keeps no counter.

The newest element is remembered. At the next reading, its distance from the head is the number of arrivals. That is
exact while it is still queued, as under a backlog. Otherwise it is a lower bound, as jobs may have come and gone.
"""

from typing import Any

from workerpool.sources.redis_link import Command

MOST_ELEMENTS_SEARCHED = 10_000
LARGEST_BOOKMARK_BYTES = 2**16


class Bookmark:
    """For a list that producers LPUSH to, and whose elements all differ."""

    def __init__(self, key: str | bytes) -> None:
        self._key = key
        self._newest: bytes | None = None
        self._length: int | None = None
        self.departed = 0

    def commands(self) -> list[Command]:
        """Always three, and the first is the list's length."""
        search = ("LPOS", self._key, self._newest or b"", "MAXLEN", MOST_ELEMENTS_SEARCHED if self._newest else 1)
        return [("LLEN", self._key), ("LINDEX", self._key, 0), search]

    def take(self, length: int, newest: bytes | None = None, position: Any = None) -> None:
        """The replies to `commands`. For a list that is known to be empty, `take(0)` will do."""
        if self._length is not None:
            found = self._newest is not None and isinstance(position, int)
            searched = min(length, MOST_ELEMENTS_SEARCHED) if self._newest else 0
            arrivals = max(position if found else searched, length - self._length, 0)
            self.departed += arrivals - (length - self._length)
        self._length = length
        self._newest = newest if newest and len(newest) <= LARGEST_BOOKMARK_BYTES else None
