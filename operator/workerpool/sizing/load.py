"""Arrival rate and service time, averaged over recent intervals."""

import math
from typing import NamedTuple

from workerpool.sizing.flow import Interval
from workerpool.sizing.sample import Sample

SERVICE_TIME_MEMORY_JOBS = 100
FEWEST_JOBS_TIMED = 10
BROKER_RATE_SECONDS = 30.0
"""The span that a broker's own rate is taken to cover."""


class Load(NamedTuple):
    """Decayed sums, whose ratios are the estimates."""

    arrivals: float = 0.0
    observed_seconds: float = 0.0
    quiet_seconds: float = 0.0
    """Since the last arrival."""
    busy_seconds: float = 0.0
    starts: float = 0.0
    completions: float = 0.0
    exact: bool = True
    service_seconds: float | None = None
    """The mean time of a job, when it could last be trusted."""

    @property
    def arrival_rate(self) -> float | None:
        return self.arrivals / self.observed_seconds if self.observed_seconds else None

    @property
    def rough_service_seconds(self) -> float | None:
        """Little's law, the other way round. It is there sooner than `service_seconds`, and errs on the long side."""
        return self.busy_seconds / self.completions if self.completions >= 0.5 else None


def advance(load: Load, interval: Interval, sample: Sample, window_seconds: float) -> Load:
    quiet_seconds = 0.0 if interval.arrivals else load.quiet_seconds + interval.seconds
    if sample.arrival_rate is not None and sample.arrived is None and sample.finished is None:
        arrivals, observed_seconds = sample.arrival_rate * BROKER_RATE_SECONDS, BROKER_RATE_SECONDS
    elif interval.arrivals is None:
        arrivals = observed_seconds = 0.0
    else:
        kept, weight = _decay(interval.seconds / window_seconds)
        arrivals = load.arrivals * kept + interval.arrivals * weight if quiet_seconds < window_seconds else 0.0
        observed_seconds = load.observed_seconds * kept + interval.seconds * weight

    if sample.service_seconds:
        return _timed(sample.service_seconds, arrivals, observed_seconds, quiet_seconds)
    running = sample.running or 0
    kept, weight = _decay(interval.completions / (SERVICE_TIME_MEMORY_JOBS + arrivals + running))
    if interval.exact and not load.exact:
        kept = 0.0
    busy_seconds = load.busy_seconds * kept + interval.busy_seconds * weight
    starts = load.starts * kept + interval.starts * weight
    completions = load.completions * kept + interval.completions * weight
    # A job that has started and not finished adds time and no completion, so there must be few of those.
    balanced = abs(starts - completions) <= completions / 4
    enough = completions >= FEWEST_JOBS_TIMED or sample.running == 0
    trusted = interval.exact and interval.completions and busy_seconds and balanced and enough
    service_seconds = busy_seconds / completions if trusted else load.service_seconds
    return Load(
        arrivals, observed_seconds, quiet_seconds, busy_seconds, starts, completions, interval.exact, service_seconds
    )


def resume(arrival_rate: float | None, service_seconds: float | None) -> Load:
    """Estimates from an earlier operator, held lightly so that new evidence soon outweighs them."""
    seconds = 0.0 if arrival_rate is None else BROKER_RATE_SECONDS
    arrivals = (arrival_rate or 0) * seconds
    return _timed(service_seconds, arrivals, seconds, 0.0) if service_seconds else Load(arrivals, seconds)


def _timed(seconds: float, arrivals: float, observed_seconds: float, quiet_seconds: float) -> Load:
    jobs = FEWEST_JOBS_TIMED
    return Load(arrivals, observed_seconds, quiet_seconds, seconds * jobs, jobs, jobs, True, seconds)


def _decay(memories: float) -> tuple[float, float]:
    """The weights of the past and of an interval this many memories long. The interval's own start has faded too."""
    kept = math.exp(-memories)
    return kept, (1 - kept) / memories if memories > 1e-9 else 1.0
