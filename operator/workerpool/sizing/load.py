"""Arrival rate and service time, estimated from successive samples."""

import math
from dataclasses import dataclass

from workerpool.sizing.sample import Sample

SERVICE_TIME_MEMORY_JOBS = 100
LONGEST_GAP_SECONDS = 120
"""What happened between two samples further apart than this is unknown."""
NEGLIGIBLE_ARRIVALS = 0.02


@dataclass(frozen=True, slots=True)
class Load:
    """Decayed sums. Their ratios are the estimates."""

    arrivals: float = 0.0
    observed_seconds: float = 0.0
    busy_seconds: float = 0.0
    completions: float = 0.0

    @property
    def arrival_rate(self) -> float | None:
        return self.arrivals / self.observed_seconds if self.observed_seconds else None

    @property
    def service_seconds(self) -> float | None:
        """Little's law, the other way round: the time spent running for each job that finished."""
        return self.busy_seconds / self.completions if self.completions >= 0.5 and self.busy_seconds else None


@dataclass(frozen=True, slots=True)
class Interval:
    """What happened between two samples."""

    seconds: float
    arrivals: float
    starts: float
    completions: float
    busy_seconds: float


def between(before: Sample, after: Sample, seconds: float) -> Interval | None:
    """None if the samples cannot be compared: there is no counter, it was reset, or too long has passed."""
    if before.arrived is None or after.arrived is None:
        return None
    if after.arrived < before.arrived or not 0 < seconds <= LONGEST_GAP_SECONDS:
        return None
    arrivals = after.arrived - before.arrived
    starts = arrivals - (after.waiting - before.waiting)
    running_before, running_after = before.running or 0, after.running or 0
    completions = starts - (running_after + after.orphaned - running_before - before.orphaned)
    return Interval(seconds, arrivals, starts, completions, (running_before + running_after) / 2 * seconds)


def advance(load: Load, interval: Interval, window_seconds: float) -> Load:
    recent = math.exp(-interval.seconds / window_seconds)
    arrivals = load.arrivals * recent + interval.arrivals
    remembered = math.exp(-max(0.0, interval.completions) / (SERVICE_TIME_MEMORY_JOBS + arrivals))
    return Load(
        arrivals=arrivals if arrivals > NEGLIGIBLE_ARRIVALS else 0.0,
        observed_seconds=load.observed_seconds * recent + interval.seconds,
        busy_seconds=load.busy_seconds * remembered + interval.busy_seconds,
        completions=load.completions * remembered + interval.completions,
    )


def resume(arrival_rate: float | None, service_seconds: float | None) -> Load:
    """Estimates from an earlier operator, held lightly so that new evidence soon outweighs them."""
    seconds, jobs = (30.0 if arrival_rate is not None else 0.0), (10.0 if service_seconds else 0.0)
    return Load((arrival_rate or 0) * seconds, seconds, (service_seconds or 0) * jobs, jobs)
