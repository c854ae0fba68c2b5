"""A trace, and the pool that is to serve it."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

from workerpool.api.names import Json
from workerpool.api.spec import Spec
from workerpool.fleet import budget
from workerpool.fleet.policy import policy_for
from workerpool.simulation.readings import Readings
from workerpool.simulation.trace import Trace
from workerpool.sizing.goal import Goal, goal_for

OPENING_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Scenario:
    trace: Trace
    spec: Spec
    startup_seconds: float
    readings: Readings = field(default_factory=Readings)
    seed: int = 0
    """For the spread of start-up times."""
    first_pods: int | None = None
    """Ready at the start. By default, as many as the first five minutes need."""

    @property
    def goal(self) -> Goal:
        return goal_for(self.spec, budget.ceiling(policy_for(self.spec)))

    @property
    def least_pod_seconds(self) -> float:
        """The cost if no slot were ever idle and pods took no time to start. Anything above it is waste."""
        return math.fsum(self.trace.services) / self.spec.concurrency

    def opening_pods(self) -> int:
        if self.first_pods is not None:
            return self.first_pods
        goal, trace = self.goal, self.trace
        work = sum(trace.services[: bisect_left(trace.arrivals, OPENING_SECONDS)])
        return min(max(math.ceil(work / OPENING_SECONDS / goal.concurrency), goal.min_replicas), goal.max_replicas)


def spec_body(trace: Trace, *, concurrency: int, target_wait_seconds: float, max_replicas: int) -> Json:
    """The pool that a user would write for this trace. Its drain timeout is the longest job."""
    return {
        "source": {"redisStreams": {"url": "redis://redis", "streams": ["jobs"], "group": "workers"}},
        "concurrency": concurrency,
        "scaling": {"targetWait": f"{target_wait_seconds:f}s", "maxReplicas": max_replicas},
        "drain": {"timeout": f"{max(1, math.ceil(max(trace.services)))}s"},
        "template": {"spec": {"containers": [{"name": "worker", "image": "worker"}]}},
    }


def scenario_for(
    trace: Trace, *, concurrency: int, startup_seconds: float, target_wait_seconds: float, max_replicas: int
) -> Scenario:
    body = spec_body(trace, concurrency=concurrency, target_wait_seconds=target_wait_seconds, max_replicas=max_replicas)
    return Scenario(trace, Spec.model_validate(body), startup_seconds)
