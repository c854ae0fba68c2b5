"""The pods that the queue calls for right now. The pool grows to this at once."""

import math
from bisect import bisect_right
from typing import Literal, NamedTuple

from workerpool.sizing.flow import Level
from workerpool.sizing.goal import Goal
from workerpool.sizing.load import Load
from workerpool.sizing.sample import Sample

SHARE_OF_WAIT_SPENT = 0.6
"""At a caution of zero. The rest is left for pods to start in, and for chance."""
LAG_WEIGHT = 3
"""A late reading costs more than its age, since it also hides the jobs that have come since."""
SPARE_PER_CAUTION = 2.5
BATCH_JOBS = 100
"""So many waiting jobs are a batch, if they are also most of what has lately arrived."""
STUCK_AFTER_WAITS = 1.5
MOST_PODS_ON_A_GUESS = 20
LEAD_STARTUPS = 1.25
"""How long before they are needed pods are started, where that moment is known."""

Cause = Literal["idle", "backlog", "probe", "steady", "headroom", "stuck", "orphans"]


class Demand(NamedTuple):
    """With the working, so that it can be shown."""

    pods: int = 0
    cause: Cause = "idle"
    running: float = 0.0
    due: int = 0
    jobs: float = 0.0
    """Waiting, running and about to fall due."""
    service_seconds: float = 0.0
    patience_seconds: float = 0.0
    """How long the last of them is left to wait."""
    slots: float = 0.0
    spare_slots: float = 0.0


def demand_of(
    sample: Sample,
    level: Level,
    load: Load,
    goal: Goal,
    *,
    oldest_seconds: float,
    caution: float,
    startup_seconds: float,
) -> Demand:
    concurrency, rate = goal.concurrency, load.arrival_rate or 0.0
    running, present = _at_work(sample, level, load, concurrency, oldest_seconds)
    due = 0
    if sample.paused:
        present, rate, caution = running, 0.0, 0.0
    elif sample.due_in_seconds:
        lead = LEAD_STARTUPS * startup_seconds + sample.lag_seconds
        # As many as usually arrive in that time will take the slots of jobs that have finished.
        soon = bisect_right(sample.due_in_seconds, lead)
        due = max(soon - int(rate * lead), min(soon, 1))
    jobs = present + due

    service = _service_seconds(load, goal)
    wait, waiting = goal.target_wait_seconds, jobs - running
    patience = _patience_seconds(sample, load, wait, waiting, oldest_seconds, caution, startup_seconds)
    slots = jobs * service / (service + patience)
    # A queue that built up while pods were starting is late anyway. Pods that only hurry it would soon stand idle.
    inflow = max(rate, waiting / (oldest_seconds + 1)) * service
    if slots > inflow > 0 and patience < startup_seconds:
        slots = inflow + (slots - inflow) * (service + patience) / (service + startup_seconds)
        patience = jobs * service / slots - service
    steady = rate * service if load.completions else 0.0
    spare = SPARE_PER_CAUTION * max(caution, 0.0) * math.sqrt(steady + 1)

    pods = max(math.ceil((slots + spare) / concurrency), jobs > 0)
    cause: Cause = "backlog" if pods else "idle"
    if pods > MOST_PODS_ON_A_GUESS and not (load.busy_seconds or load.completions or running or goal.guess_was_stated):
        pods, cause = MOST_PODS_ON_A_GUESS, "probe"
    if steady:
        # Two standard deviations down, and spread over the wait, so that neither chance nor one batch adds pods.
        sure_rate = (load.arrivals - 2 * math.sqrt(load.arrivals)) / max(load.observed_seconds, wait)
        surely = round(min(jobs, sure_rate * service) / concurrency)
        if surely > pods:
            pods, cause = surely, "steady"
    if goal.headroom and not sample.paused:
        roomy = math.ceil(round(steady_jobs(load, running) * (1 + goal.headroom) / concurrency, 6))
        if roomy >= max(pods, 1):
            pods, cause = roomy, "headroom"
    if waiting and oldest_seconds > STUCK_AFTER_WAITS * wait and running // concurrency >= pods:
        pods, cause = int(running // concurrency) + 1, "stuck"
    if sample.orphaned and not pods:
        pods, cause = 1, "orphans"
    return Demand(int(pods), cause, running, due, jobs, service, patience, slots, spare)


def steady_jobs(load: Load, running: float) -> float:
    """Little's law. Where a factor is unknown, the jobs that are running stand in for the product."""
    rate, service = load.arrival_rate, load.service_seconds
    return running if rate is None or service is None else rate * service


def _patience_seconds(
    sample: Sample, load: Load, wait: float, waiting: float, oldest_seconds: float, caution: float, startup: float
) -> float:
    patience = SHARE_OF_WAIT_SPENT * max(wait - LAG_WEIGHT * sample.lag_seconds, wait / 4) * math.exp(-caution)
    left = wait - LEAD_STARTUPS * startup - sample.lag_seconds
    if waiting >= max(BATCH_JOBS, load.arrivals / 2) and oldest_seconds < left:
        # Caution was learnt on ordinary traffic. A batch has a plain deadline, and new pods must meet it.
        return min(patience, SHARE_OF_WAIT_SPENT * max(left, wait / 6))
    return patience


def _service_seconds(load: Load, goal: Goal) -> float:
    """What was believed, brought within the bounds that the jobs now running leave open."""
    believed, most = load.service_seconds or goal.guessed_service_seconds, load.rough_service_seconds
    if most is None:
        return believed
    least = load.busy_seconds / max(load.starts, load.completions) if load.exact else 0.0
    return min(max(believed, least), most)


def _at_work(sample: Sample, level: Level, load: Load, concurrency: int, oldest_seconds: float) -> tuple[float, float]:
    """The jobs that are running, and those that are running or waiting."""
    running = level.running
    if sample.running is not None:
        return running, running + level.waiting
    if not level.exact and (sample.partitions or not sample.waiting):
        # Nothing shows how many slots are in use. Take one pod to be idle, until a backlog proves otherwise.
        running = min(running, math.ceil(steady_jobs(load, max(running - concurrency, 1))))
    only_waiting = oldest_seconds and sample.oldest_wait_seconds and not sample.partitions
    return running, running + sample.waiting if only_waiting else max(running, sample.waiting)
