"""The sizing law.

The steady size is arrival rate x service time. A backlog adds pods so that jobs start in time, and a late job
always gets a free slot. If too many start late, a little spare stays warm until the queue has long been quiet.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from workerpool.sizing import flow, load
from workerpool.sizing.crew import Crew
from workerpool.sizing.goal import Goal
from workerpool.sizing.load import Load
from workerpool.sizing.sample import Sample

UNMEASURED_STARTUP_SECONDS = 30.0
SHORTEST_STARTUP_SECONDS = 8.0
TOLERATED_LATE_SHARE = 0.03
SPARE_EXPIRES_SECONDS = 3600

Cause = Literal["steady", "backlog", "late", "orphans", "shrinking", "idle", "blind"]


@dataclass(frozen=True, slots=True)
class Sizing:
    """The law's answer, and all that it remembers for the next one."""

    replicas: int = 0
    wanted: int = 0
    """The size before the goal's limits."""
    cause: Cause = "idle"
    load: Load = field(default_factory=Load)
    sample: Sample | None = None
    ledger: flow.Ledger | None = None
    started: float = 0.0
    started_late: float = 0.0
    """Both count jobs since the operator began."""
    sampled_at: float = 0.0
    last_arrival_at: float = 0.0
    caution: float = 0.0
    idle_pod_seconds: float = 0.0


def size(
    previous: Sizing,
    sample: Sample | None,
    goal: Goal,
    startup_seconds: float | None,
    now: float,
    crew: Crew | None = None,
) -> Sizing:
    if sample is None:
        # Unknown is not zero: hold the size, and keep one pod in case there is work.
        return _limited(replace(previous, wanted=max(previous.replicas, 1), cause="blind"), goal)
    startup = max(startup_seconds or UNMEASURED_STARTUP_SECONDS, SHORTEST_STARTUP_SECONDS)
    sizing = _learn(previous, sample, goal, startup, now, crew)
    needed, cause = _needed(sizing, sample, goal, startup, now)
    if needed >= sizing.replicas:
        return _limited(replace(sizing, wanted=needed, cause=cause, idle_pod_seconds=0.0), goal)

    # A pod goes once the fleet has idled away what it would cost to start it again, twice over.
    elapsed = min(now - previous.sampled_at, startup) if previous.sample else 0.0
    idle_pods = max(0.0, sizing.replicas - _present(sample) / goal.concurrency)
    removable, idle_pod_seconds = divmod(sizing.idle_pod_seconds + idle_pods * elapsed, 2 * startup)
    steady = round((sizing.load.arrival_rate or 0) * (sizing.load.service_seconds or 0) / goal.concurrency)
    wanted = max(needed, min(steady, sizing.replicas), sizing.replicas - int(removable))
    cause = "steady" if wanted <= steady + 1 and steady else "shrinking"
    return _limited(replace(sizing, wanted=wanted, cause=cause, idle_pod_seconds=idle_pod_seconds), goal)


def _present(sample: Sample) -> int:
    return sample.waiting + (sample.running or 0)


def _limited(sizing: Sizing, goal: Goal) -> Sizing:
    return replace(sizing, replicas=min(max(sizing.wanted, goal.min_replicas), goal.max_replicas))


def _learn(sizing: Sizing, sample: Sample, goal: Goal, startup: float, now: float, crew: Crew | None) -> Sizing:
    slots = crew.ready * goal.concurrency if crew else None
    level = flow.level_of(sample, slots, goal.concurrency, sizing.load.arrival_rate)
    ledger, interval = flow.advance(sizing.ledger, sample, level, now)
    if not interval:
        return replace(sizing, sample=sample, ledger=ledger, sampled_at=now)
    estimate = load.advance(sizing.load, interval, sample, window_seconds=4 * startup)
    caution = sizing.caution
    if sizing.replicas < goal.max_replicas:
        late_share = 1.0 if _is_late(sizing.sample, goal) else 0.0
        caution += (late_share - TOLERATED_LATE_SHARE) * interval.starts / (15 + estimate.arrivals)
    return replace(
        sizing,
        load=estimate,
        ledger=ledger,
        started=sizing.started + max(0, interval.starts),
        started_late=sizing.started_late + max(0, interval.starts) * _is_late(sizing.sample, goal),
        sample=sample,
        sampled_at=now,
        last_arrival_at=now if interval.arrivals else sizing.last_arrival_at,
        caution=min(max(caution, 0.0), 2.0),
    )


def _is_late(sample: Sample | None, goal: Goal) -> bool:
    return sample is not None and (sample.oldest_wait_seconds or 0) > goal.target_wait_seconds


def _needed(sizing: Sizing, sample: Sample, goal: Goal, startup: float, now: float) -> tuple[int, Cause]:
    estimate, present = sizing.load, _present(sample)
    service = estimate.rough_service_seconds or goal.guessed_service_seconds
    rate = estimate.arrival_rate or 0.0
    # Two standard deviations down, so that chance alone adds no pods.
    sure_rate = rate * (1 - 2 / math.sqrt(estimate.arrivals)) if estimate.arrivals else 0.0
    quiet = now - sizing.last_arrival_at > SPARE_EXPIRES_SECONDS
    spare = 0.0 if quiet else sizing.caution * math.sqrt(rate * startup + 1)
    slots: dict[Cause, float] = {
        "idle": 0,
        "steady": min(present, sure_rate * service) - goal.concurrency / 2,
        "backlog": (present + spare) * service / (service + 2 / 3 * goal.target_wait_seconds),
        "late": (sample.running or 0) + 1 if _is_late(sample, goal) else 0,
        "orphans": min(sample.orphaned, 1),
    }
    cause = max(slots, key=slots.__getitem__)
    return math.ceil(slots[cause] / goal.concurrency), cause
