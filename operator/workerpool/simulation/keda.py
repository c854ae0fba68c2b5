"""KEDA and the HorizontalPodAutoscaler that it feeds, at their defaults, on the number of jobs waiting or running."""

import math
from collections import deque

from workerpool.simulation.scenario import Scenario
from workerpool.simulation.world import World

HPA_PERIOD_SECONDS = 15.0
TOLERANCE = 0.1
STABILIZATION_SECONDS = 300
POLLING_SECONDS = 30
COOLDOWN_SECONDS = 300


class Keda:
    period_seconds = HPA_PERIOD_SECONDS
    follows_calendar = False

    def __init__(self, scenario: Scenario) -> None:
        goal = scenario.goal
        self._target = goal.concurrency
        self._fewest, self._most = goal.min_replicas, goal.max_replicas
        self._age_seconds = scenario.readings.age_seconds
        self._active_at = 0.0
        self._highs = deque([(0.0, scenario.opening_pods())])
        """The recommendations in the stabilization window that no later one has matched, so the first is highest."""

    def decide(self, world: World) -> None:
        jobs, replicas = world.present(self._age_seconds), len(world.serving)
        if replicas:  # A target at zero switches the HPA off.
            replicas = self._autoscale(jobs, replicas, world.now)
        if world.now % POLLING_SECONDS < self.period_seconds:
            replicas = self._activate(jobs, replicas, world.now)
        world.scale(min(max(replicas, self._fewest), self._most))

    def _activate(self, jobs: int, replicas: int, now: float) -> int:
        """KEDA itself only moves between zero and one."""
        if jobs:
            self._active_at = now
            return max(replicas, 1)
        return 0 if not self._fewest and now - self._active_at >= COOLDOWN_SECONDS else replicas

    def _autoscale(self, jobs: int, replicas: int, now: float) -> int:
        close_enough = 1 - TOLERANCE <= jobs / (self._target * replicas) <= 1 + TOLERANCE
        wanted = replicas if close_enough else math.ceil(jobs / self._target)
        highs = self._highs
        while highs and highs[-1][1] <= wanted:
            highs.pop()
        highs.append((now, wanted))
        while highs[0][0] < now - STABILIZATION_SECONDS:
            highs.popleft()
        if wanted > replicas:
            return min(wanted, max(2 * replicas, replicas + 4))
        return max(1, min(replicas, highs[0][1]))
