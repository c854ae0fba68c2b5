"""How long jobs are waiting, and how careful that has taught the pool to be."""

from typing import NamedTuple

from workerpool.sizing.flow import Interval

TOLERATED_LATE_SHARE = 0.02
FEWEST_JOBS_JUDGED = 10
LEAST_CAUTION, MOST_CAUTION = -0.7, 2.0


class Waits(NamedTuple):
    oldest_seconds: float = 0.0
    caution: float = 0.0
    """It rises while more than the tolerated share of jobs start late, and falls while fewer do."""
    excused: bool = False
    """The jobs that are waiting were held up by something that caution would not have helped."""
    started: float = 0.0
    started_late: float = 0.0
    marked_at: float = 0.0
    ahead_of_mark: float = 0.0
    """Where the broker gives no ages, the newest waiting job is marked and followed to the front of the queue."""


def advance(
    waits: Waits,
    interval: Interval,
    *,
    waiting: int,
    oldest_seconds: float | None,
    target_seconds: float,
    recent_arrivals: float,
    held_back: bool,
    now: float,
) -> Waits:
    starts = max(0.0, interval.starts)
    marked_at, ahead = waits.marked_at, waits.ahead_of_mark - starts
    if not waiting:
        oldest_seconds, ahead = 0.0, 0.0
    elif oldest_seconds is None:
        followed = now - marked_at if waits.ahead_of_mark else 0.0
        oldest_seconds = max(followed, waits.oldest_seconds) if ahead > 0 else followed
    if ahead <= 0:
        marked_at, ahead = now, waiting

    was_late, is_late = waits.oldest_seconds > target_seconds, oldest_seconds > target_seconds
    late = starts * ((was_late + is_late) / 2 if waiting else was_late)
    caution = waits.caution
    if not (held_back or waits.excused):
        caution += (late - TOLERATED_LATE_SHARE * starts) / (FEWEST_JOBS_JUDGED + recent_arrivals)
    return Waits(
        oldest_seconds,
        min(max(caution, LEAST_CAUTION), MOST_CAUTION),
        held_back or (waits.excused and is_late),
        waits.started + starts,
        waits.started_late + late,
        marked_at,
        ahead,
    )
