"""Slow and billed APIs are asked no more often than their answers change."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from workerpool.sources.errors import SourceError

T = TypeVar("T")


def every(seconds: float, fetch: Callable[[], Awaitable[T]]) -> Callable[[], Awaitable[T]]:
    """Until it is time to ask again, gives the very same answer, or the same failure."""
    due = 0.0
    answer: T | SourceError

    async def paced() -> T:
        nonlocal due, answer
        if (now := time.monotonic()) >= due:
            try:
                answer = await fetch()
            except SourceError as error:
                answer = error
            due = now + seconds - 0.1  # Callers tick each second, give or take a moment.
        if isinstance(answer, SourceError):
            raise SourceError(answer.reason, answer.message)
        return answer

    return paced
