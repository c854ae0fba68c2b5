"""Capacity arithmetic: the pods that a rate of jobs needs, and what happens under a ceiling."""

import math
from dataclasses import dataclass

from workerpool.simulation import erlang
from workerpool.simulation.static import TARGET_SHARE

MOST_JOBS_AT_ONCE = 1_000_000


@dataclass(frozen=True, slots=True)
class Demand:
    mean_rate: float
    peak_factor: float
    peak_seconds: float
    service_seconds: float
    concurrency: int
    target_wait_seconds: float


@dataclass(frozen=True, slots=True)
class Level:
    """What one steady rate needs."""

    jobs_per_second: float
    jobs_at_once: float
    pods: int
    """Just enough to keep up."""
    pods_without_wait: int
    """For 95% of jobs to find a free slot."""
    pods_within_target: int


@dataclass(frozen=True, slots=True)
class Ceiling:
    """What `maxConcurrentJobs` does. A figure is None where the queue would grow without end."""

    pods: int
    slots: int
    jobs_per_second: float
    within_target_at_mean: float | None
    within_target_at_peak: float | None
    backlog_after_peak: float | None
    longest_wait_seconds: float | None
    catch_up_seconds: float | None


def level(demand: Demand, factor: float = 1) -> Level:
    rate = demand.mean_rate * factor
    load = _jobs_at_once(demand, factor)

    def pods_for(wait_seconds: float) -> int:
        slots = erlang.slots_needed(load, demand.service_seconds, wait_seconds, TARGET_SHARE)
        return math.ceil(slots / demand.concurrency)

    pods = max(1, math.ceil(load / demand.concurrency))
    return Level(rate, load, pods, pods_for(0), pods_for(demand.target_wait_seconds))


def ceiling(demand: Demand, max_concurrent_jobs: int) -> Ceiling:
    pods = max_concurrent_jobs // demand.concurrency
    slots = pods * demand.concurrency
    throughput = slots / demand.service_seconds

    def within_target(factor: float) -> float | None:
        if (load := _jobs_at_once(demand, factor)) >= slots:
            return None
        return 1 - erlang.late_share(slots, load, demand.service_seconds, demand.target_wait_seconds)

    if (at_mean := within_target(1)) is None:
        return Ceiling(pods, slots, throughput, None, None, None, None, None)
    backlog = max(0.0, demand.mean_rate * demand.peak_factor - throughput) * demand.peak_seconds
    catch_up = backlog / (throughput - demand.mean_rate)
    at_peak = within_target(demand.peak_factor)
    return Ceiling(pods, slots, throughput, at_mean, at_peak, backlog, backlog / throughput, catch_up)


def _jobs_at_once(demand: Demand, factor: float) -> float:
    """Rounded, or a float's last digit could cost a pod."""
    return round(demand.mean_rate * factor * demand.service_seconds, 9)
