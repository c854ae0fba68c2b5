"""A fleet that never changes size."""

from bisect import bisect_left
from heapq import heapreplace

from workerpool.simulation.replay import Outcome, opening_world, outcome_of
from workerpool.simulation.scenario import Scenario

TARGET_SHARE = 0.95
STRIDE_JOBS = 1000


def replay_static(scenario: Scenario, pods: int) -> Outcome:
    world, arrivals = opening_world(scenario, pods), scenario.trace.arrivals
    # In strides, because a job is remembered as running until the end of the one in which it started.
    for until in (*arrivals[::STRIDE_JOBS], float("inf")):
        world.advance(until)
    return outcome_of(world, scenario, pods)


def smallest_fleet(scenario: Scenario) -> int:
    """The fewest pods that start 95% of jobs in time, or the ceiling if no allowed number does."""
    goal = scenario.goal
    fewest = most = max(1, min(goal.min_replicas, goal.max_replicas))
    while most < goal.max_replicas and not _meets_target(scenario, most):
        fewest, most = most + 1, min(4 * most, goal.max_replicas)
    return fewest + bisect_left(range(fewest, most), True, key=lambda pods: _meets_target(scenario, pods))


def _meets_target(scenario: Scenario, pods: int) -> bool:
    """The world's queue with nothing recorded, as the search runs it a dozen times."""
    trace, target = scenario.trace, scenario.spec.scaling.target_wait
    free_from = [0.0] * min(pods * scenario.spec.concurrency, len(trace))
    may_be_late = len(trace) - TARGET_SHARE * len(trace)
    for arrival, service in zip(trace.arrivals, trace.services, strict=True):
        start = free_from[0]
        if start <= arrival:
            start = arrival
        elif start - arrival > target and (may_be_late := may_be_late - 1) < 0:
            return False
        heapreplace(free_from, start + service)
    return True
