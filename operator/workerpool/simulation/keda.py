"""KEDA and the HorizontalPodAutoscaler that it feeds, on the number of jobs waiting or running."""

import math
from collections import deque
from dataclasses import dataclass

from workerpool.simulation.scenario import Scenario
from workerpool.simulation.world import World

HPA_PERIOD_SECONDS = 15.0
TOLERANCE = 0.1


@dataclass(frozen=True, slots=True)
class Settings:
    """The defaults are KEDA's and the HPA's."""

    jobs_per_pod: float | None = None
    """The trigger's target. None is the pool's concurrency."""
    stabilization_seconds: float = 300
    cooldown_seconds: float = 300
    polling_seconds: float = 30
    min_replicas: int = 0


class Keda:
    period_seconds = HPA_PERIOD_SECONDS
    follows_calendar = False

    def __init__(self, scenario: Scenario, settings: Settings | None = None) -> None:
        self._settings = settings = settings or Settings()
        goal = scenario.goal
        self._target = settings.jobs_per_pod or goal.concurrency
        self._fewest, self._most = max(goal.min_replicas, settings.min_replicas), goal.max_replicas
        self._age_seconds = scenario.readings.age_seconds
        self._active_at = 0.0
        self._highs = deque([(0.0, scenario.opening_pods())])
        """The recommendations in the stabilization window that no later one has matched, so the first is highest."""

    def decide(self, world: World) -> None:
        jobs, replicas = world.present(self._age_seconds), len(world.serving)
        if replicas:  # A target at zero switches the HPA off.
            replicas = self._autoscale(jobs, replicas, world.now)
        if world.now % self._settings.polling_seconds < self.period_seconds:
            replicas = self._activate(jobs, replicas, world.now)
        world.scale(min(max(replicas, self._fewest), self._most))

    def _activate(self, jobs: int, replicas: int, now: float) -> int:
        """KEDA itself only moves between zero and one."""
        if jobs:
            self._active_at = now
            return max(replicas, 1)
        return 0 if not self._fewest and now - self._active_at >= self._settings.cooldown_seconds else replicas

    def _autoscale(self, jobs: int, replicas: int, now: float) -> int:
        close_enough = 1 - TOLERANCE <= jobs / (self._target * replicas) <= 1 + TOLERANCE
        wanted = replicas if close_enough else math.ceil(jobs / self._target)
        highs = self._highs
        while highs and highs[-1][1] <= wanted:
            highs.pop()
        highs.append((now, wanted))
        while highs[0][0] < now - self._settings.stabilization_seconds:
            highs.popleft()
        if wanted > replicas:
            return min(wanted, max(2 * replicas, replicas + 4))
        return max(1, min(replicas, highs[0][1]))
