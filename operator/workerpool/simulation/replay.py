"""Replays a scenario under one way of scaling, and adds up what it cost and how long jobs waited."""

import math
import operator
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from workerpool.simulation.scenario import Scenario
from workerpool.simulation.trace import SimulationError
from workerpool.simulation.world import Worker, World

DOZE_AFTER_SECONDS = 600
DOZING_PERIOD_SECONDS = 60
SLEEP_AFTER_SECONDS = 3 * 3600
"""By now every scaler has forgotten the last job, so the time until the next can be skipped."""
MOST_DECISIONS = 2_000_000

OnProgress = Callable[[float], None]
"""Takes the share of jobs that have started."""


class Scaler(Protocol):
    period_seconds: float
    follows_calendar: bool

    def decide(self, world: World) -> None: ...


@dataclass(frozen=True, slots=True)
class Outcome:
    pod_seconds: float
    within_target: float
    """The share of jobs that started within the target wait."""
    pod_starts: int
    """Not counting the pods that the run began with."""
    peak_pods: int
    median_wait_seconds: float
    p95_wait_seconds: float
    longest_wait_seconds: float
    waits: Sequence[float]
    """Of each job, in the trace's order."""
    pods: Sequence[tuple[float, int]]
    """(time, pods that exist from then on), starting and draining ones included."""


def replay(scenario: Scenario, scaler: Scaler, on_progress: OnProgress | None = None) -> Outcome:
    _refuse_endless(scenario, scaler)
    world = opening_world(scenario, first_pods := scenario.opening_pods())
    now = busy_at = 0.0
    for decisions in range(MOST_DECISIONS):
        world.advance(now)
        if world.all_started:
            return outcome_of(world, scenario, first_pods)
        scaler.decide(world)
        if world.waiting or world.running or world.trace.arrivals[world.arrived - 1] > now - scaler.period_seconds:
            busy_at = now
        now = _next_decision(world, scaler, quiet_seconds=now - busy_at)
        if on_progress and decisions % 1000 == 0:
            on_progress(len(world.starts) / len(world.trace))
    raise SimulationError(f"jobs were still waiting after {MOST_DECISIONS:,} decisions, which is the limit")


def _refuse_endless(scenario: Scenario, scaler: Scaler) -> None:
    """Times in milliseconds, read as seconds, are the usual cause."""
    arrivals, limit = scenario.trace.arrivals, MOST_DECISIONS * scaler.period_seconds
    too_long = f"over {limit // 86400:.0f} days, which is the limit"
    if scenario.least_pod_seconds / scenario.goal.max_replicas > limit:
        raise SimulationError(f"the largest fleet allowed would be busy for {too_long}: raise it, or check the units")
    if arrivals[-1] > limit and sum(min(b - a, DOZE_AFTER_SECONDS) for a, b in pairwise(arrivals)) > limit:
        raise SimulationError(f"jobs keep arriving for {too_long}: use fewer days, or pass --time-unit ms")


def _next_decision(world: World, scaler: Scaler, quiet_seconds: float) -> float:
    period = scaler.period_seconds
    if quiet_seconds < DOZE_AFTER_SECONDS:
        return world.now + period
    # Wake just before the next job, so that the scaler has a fresh reading to compare with.
    wake_at = (math.ceil(world.trace.arrivals[world.arrived] / period) - 1) * period
    if quiet_seconds < SLEEP_AFTER_SECONDS or scaler.follows_calendar:
        wake_at = min(wake_at, world.now + DOZING_PERIOD_SECONDS)
    return max(wake_at, world.now + period)


def opening_world(scenario: Scenario, pods: int) -> World:
    world = World(scenario.trace, scenario.spec.concurrency, scenario.startup_seconds, scenario.seed)
    world.start_pods(pods, ready=True)
    return world


def outcome_of(world: World, scenario: Scenario, first_pods: int) -> Outcome:
    """The fleet is released when the last job has started."""
    world.stop_pods(world.serving, at=world.starts[-1])
    waits = array("d", map(operator.sub, world.starts, world.trace.arrivals))
    ranked, pods = sorted(waits), _pods_over_time(world.stopped)
    return Outcome(
        pod_seconds=math.fsum(worker.exits_at - worker.created_at for worker in world.stopped),
        within_target=bisect_right(ranked, scenario.spec.scaling.target_wait) / len(ranked),
        pod_starts=len(world.stopped) - first_pods,
        peak_pods=max(count for _, count in pods),
        median_wait_seconds=percentile(ranked, 0.5),
        p95_wait_seconds=percentile(ranked, 0.95),
        longest_wait_seconds=ranked[-1],
        waits=waits,
        pods=pods,
    )


def percentile(ranked: Sequence[float], share: float) -> float:
    return ranked[math.ceil(share * len(ranked)) - 1]


def _pods_over_time(workers: list[Worker]) -> list[tuple[float, int]]:
    changes = [(worker.created_at, 1) for worker in workers] + [(worker.exits_at, -1) for worker in workers]
    counts, pods = {}, 0
    for time, change in sorted(changes):
        counts[time] = pods = pods + change
    return list(counts.items())
