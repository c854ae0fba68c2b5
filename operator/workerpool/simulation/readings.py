"""What a broker would report of the simulated queue."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from typing import Literal

from workerpool.simulation.world import World
from workerpool.sizing.sample import Sample

RATE_WINDOW_SECONDS = 30

Signal = Literal["running", "oldest_wait_seconds", "arrived", "finished", "arrival_rate", "service_seconds", "holders"]
"""Fields of a Sample."""


@dataclass(frozen=True, slots=True)
class Readings:
    age_seconds: float = 0.0
    hidden: frozenset[Signal] = frozenset({"finished", "arrival_rate", "service_seconds"})
    """The default leaves what Redis Streams can say. With `running` hidden, running jobs count as waiting."""


class Gauge:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._history: deque[tuple[float, Sample]] = deque()

    def read(self, world: World) -> Sample:
        """The newest sample that is old enough; at the very start, the first."""
        history = self._history
        history.append((world.now, self._sample(world)))
        while len(history) > 1 and history[1][0] <= world.now - self._readings.age_seconds:
            history.popleft()
        return history[0][1]

    def _sample(self, world: World) -> Sample:
        hidden, waiting, running = self._readings.hidden, world.waiting, world.running
        return Sample(
            waiting=waiting + running if "running" in hidden else waiting,
            running=None if "running" in hidden else running,
            oldest_wait_seconds=None if "oldest_wait_seconds" in hidden else world.oldest_wait_seconds,
            arrived=None if "arrived" in hidden else world.arrived,
            finished=None if "finished" in hidden else world.arrived - waiting - running,
            arrival_rate=None if "arrival_rate" in hidden else _recent_rate(world),
            service_seconds=None if "service_seconds" in hidden else world.recent_service_seconds,
            lag_seconds=self._readings.age_seconds,
        )


def _recent_rate(world: World) -> float:
    return (world.arrived - bisect_right(world.trace.arrivals, world.now - RATE_WINDOW_SECONDS)) / RATE_WINDOW_SECONDS
