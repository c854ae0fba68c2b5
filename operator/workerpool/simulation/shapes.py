"""Made-up traffic, for those who have no trace. Arrivals are Poisson and job lengths lognormal."""

import math
import random
from collections.abc import Callable

from workerpool.simulation.trace import SimulationError, Trace, trace_of

DAY_SECONDS = 86400
SERVICE_SIGMA = 0.6
STEP_SECONDS = 10


def _daily(time: float) -> float:
    return 0.1 + math.sin(math.pi * (time / DAY_SECONDS - 1 / 12)) ** 4


def _burst(time: float) -> float:
    return 10 if 7200 <= time % 14400 < 7800 else 1


SHAPES: dict[str, Callable[[float], float]] = {"steady": lambda _: 1, "daily": _daily, "burst": _burst}
"""The relative arrival rate through a day."""


def shaped_trace(shape: str, jobs_per_day: float, service_seconds: float, seed: int = 0) -> Trace:
    level, chance = SHAPES[shape], random.Random(seed)
    scale = jobs_per_day / sum(level(time) * STEP_SECONDS for time in range(0, DAY_SECONDS, STEP_SECONDS))
    arrivals = poisson(lambda time: level(time) * scale, DAY_SECONDS, chance)
    if not arrivals:
        raise SimulationError("no job arrived all day: raise --jobs-per-day")
    return trace_of(arrivals, lognormal(len(arrivals), service_seconds, chance))


def poisson(rate_at: Callable[[float], float], seconds: float, chance: random.Random) -> list[float]:
    arrivals = []
    for begin in range(0, math.ceil(seconds), STEP_SECONDS):
        time, end, rate = float(begin), min(begin + STEP_SECONDS, seconds), rate_at(begin)
        while rate and (time := time + chance.expovariate(rate)) < end:
            arrivals.append(time)
    return arrivals


def lognormal(jobs: int, mean_seconds: float, chance: random.Random) -> list[float]:
    middle = math.log(mean_seconds) - SERVICE_SIGMA**2 / 2
    return [chance.lognormvariate(middle, SERVICE_SIGMA) for _ in range(jobs)]
