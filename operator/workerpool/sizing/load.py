"""Arrival rate and service time, averaged over recent intervals."""

import math
from typing import NamedTuple

from workerpool.sizing.flow import Interval
from workerpool.sizing.sample import Sample

SERVICE_TIME_MEMORY_JOBS = 100
FEWEST_JOBS_TIMED = 10
STREAM_JOBS, STREAM_SECONDS = 20, 20
STREAM_ENDS_AFTER_JOBS = 6
LONGEST_QUIET_SECONDS = 300
BROKER_RATE_SECONDS = 30.0
"""The span that a broker's own rate is taken to cover."""


class Load(NamedTuple):
    """Decayed sums, whose ratios are the estimates."""

    arrivals: float = 0.0
    observed_seconds: float = 0.0
    stream_seconds: float = 0.0
    """The part of `observed_seconds` since jobs began to arrive again."""
    quiet_seconds: float = 0.0
    """Since the last arrival."""
    at_rest: bool = False
    """It has been quiet for so long that earlier arrivals are forgotten."""
    busy_seconds: float = 0.0
    starts: float = 0.0
    completions: float = 0.0
    exact: bool = True
    service_seconds: float | None = None
    """The mean time of a job, when it could last be trusted."""

    @property
    def arrival_rate(self) -> float | None:
        if not self.observed_seconds:
            return None
        # The silence before a stream says nothing of its rate. A batch is no stream: it stops as soon as it begins.
        is_stream = self.arrivals >= STREAM_JOBS and self.stream_seconds >= STREAM_SECONDS and self.flowing
        return self.arrivals / (self.stream_seconds if is_stream else self.observed_seconds)

    @property
    def flowing(self) -> bool:
        """The last job came about as lately as the rate would have it."""
        return self.quiet_seconds * self.arrivals < STREAM_ENDS_AFTER_JOBS * self.stream_seconds

    @property
    def rough_service_seconds(self) -> float | None:
        """Little's law, the other way round. It is there sooner than `service_seconds`, and errs on the long side."""
        return self.busy_seconds / self.completions if self.completions >= 0.5 else None


def advance(load: Load, interval: Interval, sample: Sample, window_seconds: float) -> Load:
    quiet_seconds = 0.0 if interval.arrivals else load.quiet_seconds + interval.seconds
    at_rest = quiet_seconds >= min(window_seconds, LONGEST_QUIET_SECONDS)
    if sample.arrival_rate is not None and sample.arrived is None and sample.finished is None:
        arrivals, observed, stream = sample.arrival_rate * BROKER_RATE_SECONDS, BROKER_RATE_SECONDS, BROKER_RATE_SECONDS
    elif interval.arrivals is None:
        arrivals = observed = stream = 0.0
    else:
        kept, weight = _decay(interval.seconds / window_seconds)
        arrivals = 0.0 if at_rest else load.arrivals * kept + interval.arrivals * weight
        observed = load.observed_seconds * kept + interval.seconds * weight
        stream = load.stream_seconds * kept + interval.seconds * weight if arrivals else 0.0
    timing = _given(sample.service_seconds) if sample.service_seconds else _time(load, interval, sample, arrivals)
    return Load(arrivals, observed, stream, quiet_seconds, at_rest, *timing)


def resume(arrival_rate: float | None, service_seconds: float | None) -> Load:
    """Estimates from an earlier operator, held lightly so that new evidence soon outweighs them."""
    seconds = 0.0 if arrival_rate is None else BROKER_RATE_SECONDS
    timing = _given(service_seconds) if service_seconds else (0.0, 0.0, 0.0, True, None)
    return Load((arrival_rate or 0) * seconds, seconds, seconds, 0.0, False, *timing)


_Timing = tuple[float, float, float, bool, float | None]
"""Load's fields from `busy_seconds` on."""


def _given(seconds: float) -> _Timing:
    return seconds * FEWEST_JOBS_TIMED, FEWEST_JOBS_TIMED, FEWEST_JOBS_TIMED, True, seconds


def _time(load: Load, interval: Interval, sample: Sample, recent_arrivals: float) -> _Timing:
    kept, weight = _decay(interval.completions / (SERVICE_TIME_MEMORY_JOBS + recent_arrivals + (sample.running or 0)))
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
    return busy_seconds, starts, completions, interval.exact, service_seconds


def _decay(memories: float) -> tuple[float, float]:
    """The weights of the past and of an interval this many memories long. The interval's own start has faded too."""
    kept = math.exp(-memories)
    return kept, (1 - kept) / memories if memories > 1e-9 else 1.0
