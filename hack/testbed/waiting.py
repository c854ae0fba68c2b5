"""Waiting on conditions, gently: the cluster shares its cores with the tests."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.5


def wait_until(condition: Callable[[], T | None], what: str, *, timeout: float = 120) -> T:
    """Return the first true value of `condition`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s in vain until {what}")
        time.sleep(POLL_SECONDS)
    return value


def stays(condition: Callable[[], object], what: str, *, seconds: float = 4) -> None:
    """Check that something does not change, over several of the operator's one-second decisions."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(POLL_SECONDS)
    raise AssertionError(f"it did not stay true that {what}")
