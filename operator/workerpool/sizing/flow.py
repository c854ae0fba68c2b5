"""What happened between readings of a queue, from whichever signals its broker has.

Jobs are conserved: arrivals - completions = the change in jobs present. So one side gives the other.
"""

from typing import NamedTuple

from workerpool.sizing.sample import Sample

LONGEST_GAP_SECONDS = 120
"""What happened between two readings further apart than this is unknown."""
LONGEST_SKEW_SECONDS = 60
"""Figures that disagree for longer than this were not merely refreshed at different moments: jobs were deleted."""


class Level(NamedTuple):
    """The jobs in a queue at one moment, with what the broker left out filled in."""

    waiting: int
    running: float
    exact: bool = True
    """Otherwise `running` is only the most that it can be."""


class Interval(NamedTuple):
    seconds: float
    arrivals: float | None
    completions: float
    starts: float
    busy_seconds: float
    exact: bool
    """Otherwise jobs took at most `busy_seconds / completions`, and perhaps far less."""


class Ledger(NamedTuple):
    """The reading that the open interval began with, and what has been added up since."""

    opening: Sample
    opening_level: Level
    opened_at: float
    level: Level
    read_at: float
    busy_seconds: float = 0.0
    aligned: bool = True
    """The opening figures were new when they were read."""
    owed: float = 0.0
    """Jobs by which the derived side has run backwards. Dropping them at once would turn noise into load."""
    owed_since: float = 0.0
    completions: float = 0.0
    """In the interval before this one."""


def level_of(sample: Sample, slots: int | None, concurrency: int, arrival_rate: float | None) -> Level:
    """`slots` are those of the pods that are ready, where that is known."""
    if sample.running is not None:
        return Level(sample.waiting, sample.running)
    if sample.holders and (slots is None or sample.partitions):
        slots = sum(concurrency for holder in sample.holders if holder.jobs)
    if slots is None:
        return Level(sample.waiting, 0, exact=False)
    # Every slot is at work if more jobs wait than running ones and a late reading could account for.
    saturated = sample.waiting > slots + (arrival_rate or 0) * sample.lag_seconds
    if sample.partitions:  # A partition's lag includes the job that is running.
        running = min(slots, sample.partitions * concurrency, sample.waiting)
        return Level(sample.waiting - running, running, exact=saturated)
    return Level(sample.waiting, slots if sample.waiting or arrival_rate else 0, exact=saturated)


def advance(ledger: Ledger | None, sample: Sample, level: Level, now: float) -> tuple[Ledger, Interval | None]:
    """There is no interval while the broker repeats old figures, or if the readings cannot be compared."""
    if ledger is None or not 0 <= now - ledger.read_at <= LONGEST_GAP_SECONDS or _was_reset(ledger.opening, sample):
        return Ledger(sample, level, now, level, now, aligned=not sample.lag_seconds), None
    before, seconds = ledger.opening, now - ledger.opened_at
    busy_seconds = ledger.busy_seconds + (ledger.level.running + level.running) / 2 * (now - ledger.read_at)
    if seconds <= 0 or (seconds <= sample.lag_seconds and _counter(sample) == _counter(before)):
        return ledger._replace(level=level, read_at=now, busy_seconds=busy_seconds), None
    if not ledger.aligned:
        return Ledger(sample, level, now, level, now), None

    growth = _present(sample) - _present(before)
    arrivals = _rise(before.arrived, sample.arrived)
    completions = _rise(before.finished, sample.finished)
    exact = level.exact and ledger.opening_level.exact
    if arrivals is None and completions is None:
        if sample.arrival_rate is not None:
            arrivals = sample.arrival_rate * seconds
        elif sample.service_seconds and exact:
            completions = busy_seconds / sample.service_seconds

    owed = ledger.owed if now - ledger.owed_since <= LONGEST_SKEW_SECONDS + sample.lag_seconds else 0.0
    owed_since = ledger.owed_since if owed else now
    if completions is None:
        if arrivals is None:  # With no counter, a fall in the jobs present is the least that can have finished.
            completions, exact = max(0, -growth), False
        else:
            completions, owed = _settle(arrivals - growth, owed)
    elif arrivals is None:
        arrivals, owed = _settle(completions + growth, owed)
    starts = completions + level.running - ledger.opening_level.running
    interval = Interval(seconds, arrivals, completions, starts, busy_seconds, exact)
    return Ledger(sample, level, now, level, now, 0.0, True, owed, owed_since, completions), interval


def reopen(ledger: Ledger, at: float) -> Ledger:
    """For a queue that is known to have stayed as it was until then."""
    return ledger._replace(opened_at=at, read_at=at) if at > ledger.read_at else ledger


def _settle(jobs: float, owed: float) -> tuple[float, float]:
    return (jobs - owed, 0.0) if jobs >= owed else (0.0, owed - jobs)


def _present(sample: Sample) -> int:
    return sample.waiting + (sample.running or 0) + sample.orphaned


def _counter(sample: Sample) -> object:
    """What shows that the broker has refreshed its figures. Completions are the ones that come in steps."""
    if sample.finished is not None:
        return sample.finished
    return (sample.waiting, sample.running, sample.arrival_rate) if sample.arrived is None else sample.arrived


def _rise(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


def _was_reset(before: Sample, after: Sample) -> bool:
    return (_rise(before.arrived, after.arrived) or 0) < 0 or (_rise(before.finished, after.finished) or 0) < 0
