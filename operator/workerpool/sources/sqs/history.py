"""SQS shows only how many messages are in flight now. Their history gives the rest."""

from collections.abc import Mapping
from typing import NamedTuple

MINUTES_KEPT = 60
SETTLING_MINUTES = 3
"""CloudWatch may still be adding to a minute that is newer than this."""
FEWEST_READINGS = 6
FEWEST_JOBS = 10


class Minute(NamedTuple):
    readings: int = 0
    in_flight: int = 0
    """Summed over the readings."""
    peak: int = 0


History = Mapping[int, Minute]
"""By the minute's number since 1970."""


def record(history: History, in_flight: int, minute: int) -> History:
    readings, total, peak = history.get(minute, Minute())
    kept = {at: each for at, each in history.items() if at > minute - MINUTES_KEPT}
    return kept | {minute: Minute(readings + 1, total + in_flight, max(peak, in_flight))}


def peak_since(history: History, minute: int) -> int:
    return max((each.peak for at, each in history.items() if at >= minute), default=0)


def service_seconds(history: History, deleted: Mapping[int, float], minute: int) -> float | None:
    """Little's law: time in flight over messages deleted, in the minutes for which both are known."""
    known = [
        at
        for at, each in history.items()
        if at in deleted and at < minute - SETTLING_MINUTES and each.readings >= FEWEST_READINGS
    ]
    jobs = sum(deleted[at] for at in known)
    busy_seconds = sum(60 * history[at].in_flight / history[at].readings for at in known)
    return busy_seconds / jobs if jobs >= FEWEST_JOBS and busy_seconds / jobs > 0 else None


def fifo_limit(history: History, minute: int) -> int:
    """A FIFO queue runs one message of each group at a time, and does not say how many groups it has.

    So the pool may double only as its messages in flight do, and one long group cannot fill it with idle pods.
    """
    return 2 * peak_since(history, minute - 1) + 2
