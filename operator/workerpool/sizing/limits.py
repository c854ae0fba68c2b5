"""The size past which more pods cannot help."""

import math
from typing import Literal, NamedTuple

from workerpool.sizing.crew import Crew
from workerpool.sizing.goal import Goal
from workerpool.sizing.sample import Sample

FEWEST_PENDING_PODS = 10
"""A node autoscaler buys nodes only for pods that it sees pending. It may always have this many to act on."""
TELLING_IDLE_SHARE = 0.1

Reason = Literal["BrokerLimit", "Partitions", "HotPartitions", "Rebalancing", "IdleWorkers", "Unschedulable"]


class Limit(NamedTuple):
    pods: int
    reason: Reason
    figure: int
    """The jobs, partitions or pods that the reason is about."""


def tightest(sample: Sample, goal: Goal, crew: Crew | None, replicas: int, *, just_resized: bool) -> Limit | None:
    limits = []
    if sample.most_jobs_at_once:
        jobs = sample.most_jobs_at_once
        limits.append(Limit(math.ceil(jobs / goal.concurrency), "BrokerLimit", jobs))
    if sample.partitions:
        limits.append(Limit(sample.partitions, "Partitions", sample.partitions))
        if (behind := sample.partitions_behind) and max(replicas, behind) < sample.partitions:
            limits.append(Limit(max(replicas, behind), "HotPartitions", behind))
        if just_resized and replicas:
            limits.append(Limit(replicas, "Rebalancing", sample.partitions))
    if crew and crew.idle and crew.idle >= TELLING_IDLE_SHARE * crew.ready:
        # A lone idle pod may just be faulty, so one more is tried.
        limits.append(Limit(max(replicas, crew.ready + (crew.idle == 1)), "IdleWorkers", crew.idle))
    if crew and crew.unschedulable:
        most = crew.scheduled + max(crew.scheduled, FEWEST_PENDING_PODS)
        limits.append(Limit(max(replicas, most), "Unschedulable", crew.unschedulable))
    return min(limits, default=None)
