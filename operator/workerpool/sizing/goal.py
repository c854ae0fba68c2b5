"""What a spec asks of sizing."""

from dataclasses import dataclass

from workerpool.api.scaling import Schedule
from workerpool.api.spec import Spec


@dataclass(frozen=True, slots=True)
class Goal:
    concurrency: int
    target_wait_seconds: float
    guessed_service_seconds: float
    min_replicas: int
    max_replicas: int
    guess_was_stated: bool = False
    """The guess is the spec's serviceTime, and not merely its drain timeout."""
    headroom: float = 0.0
    """As a share of the steady size."""
    schedules: tuple[Schedule, ...] = ()


def goal_for(spec: Spec, ceiling: int) -> Goal:
    scaling = spec.scaling
    default_minimum = 1 if spec.source and spec.source.sidekiq else 0
    return Goal(
        concurrency=spec.concurrency,
        target_wait_seconds=scaling.target_wait,
        guessed_service_seconds=scaling.service_time or spec.drain.timeout,
        min_replicas=default_minimum if scaling.min_replicas is None else scaling.min_replicas,
        max_replicas=ceiling,
        guess_was_stated=scaling.service_time is not None,
        headroom=int(str(scaling.headroom or 0).removesuffix("%")) / 100,
        schedules=scaling.schedules,
    )
