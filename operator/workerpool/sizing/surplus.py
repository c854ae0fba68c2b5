"""Giving up the pods that demand no longer calls for."""

import math

from workerpool.sizing.demand import Demand, steady_jobs
from workerpool.sizing.goal import Goal
from workerpool.sizing.load import Load

ROUND_UP_FROM = 0.4
LAST_POD_STAYS_FOR_JOBS = 2
"""Jobs in one start-up time. With more, the last pod would be called back before it had gone."""
DRAIN_COST_JOBS = 2
"""A pod that stops while busy leaves its other slots unused for about this many service times."""


def steady_pods(load: Load, demand: Demand, goal: Goal, startup_seconds: float) -> int:
    """What arrivals will keep busy. A lull in the jobs present is no reason to go below it."""
    rate = load.arrival_rate or 0.0
    pods = int(rate * _service_seconds(load) / goal.concurrency + 1 - ROUND_UP_FROM)
    if goal.headroom and load.arrivals > 1:
        # Headroom is idle by design, so only a margin keeps it from following every ripple in the rate.
        jobs = steady_jobs(load, demand.running) * (1 + 1 / math.sqrt(load.arrivals))
        pods = max(pods, math.ceil(jobs * (1 + goal.headroom) / goal.concurrency))
    return max(pods, int(rate * startup_seconds >= LAST_POD_STAYS_FOR_JOBS))


def idleness(pods: int, load: Load, demand: Demand, goal: Goal) -> float:
    """Idle pods, counted once for each pod that is surplus, so that a large surplus does not outstay a small one."""
    if demand.jobs >= pods * goal.concurrency:
        return 0.0  # Pods that are still starting have jobs waiting for them.
    steady = (load.arrival_rate or 0.0) * _service_seconds(load)
    surplus = pods - max(steady, demand.jobs + demand.spare_slots) / goal.concurrency
    return max(pods - demand.running / goal.concurrency, 0.0) * max(surplus, 1.0)


def restart_pod_seconds(load: Load, goal: Goal, startup_seconds: float) -> float:
    """What is wasted by stopping a pod and starting it again."""
    return startup_seconds + DRAIN_COST_JOBS * _service_seconds(load) * (1 - 1 / goal.concurrency)


def _service_seconds(load: Load) -> float:
    """Never a guess or an upper bound, which would hold the pool at whatever size it has."""
    return (load.rough_service_seconds if load.exact else load.service_seconds) or 0.0
