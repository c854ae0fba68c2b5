"""Erlang C: the waits of a queue with random arrivals, exponential job lengths and a fixed number of slots."""

import math
from collections.abc import Iterator
from itertools import count


def late_share(slots: int, load: float, service_seconds: float, wait_seconds: float) -> float:
    """The share of jobs that wait longer than `wait_seconds`. `load` is arrival rate x service time."""
    if slots <= load:
        return 1.0
    shares = _late_shares(load, service_seconds, wait_seconds)
    return next(share for servers, share in shares if servers == slots or not share)


def slots_needed(load: float, service_seconds: float, wait_seconds: float, share_in_time: float) -> int:
    return next(slots for slots, late in _late_shares(load, service_seconds, wait_seconds) if late <= 1 - share_in_time)


def _late_shares(load: float, service_seconds: float, wait_seconds: float) -> Iterator[tuple[int, float]]:
    blocked = 1.0  # Erlang B, whose recurrence neither overflows nor loses precision.
    for slots in count(1):
        blocked = load * blocked / (slots + load * blocked)
        if slots > load:
            must_wait = slots * blocked / (slots - load * (1 - blocked))
            yield slots, must_wait * math.exp(-(slots - load) * wait_seconds / service_seconds)
