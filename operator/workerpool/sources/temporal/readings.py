"""From Temporal's replies to a sample."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from temporalio.api.taskqueue.v1 import TaskQueueStats
from temporalio.api.worker.v1 import WorkerHeartbeat

from workerpool.api.sources.temporal import TaskType
from workerpool.sizing.sample import Holder, Sample

CACHE_SECONDS = 5
"""The server gives the same figures for this long."""
WORKFLOW_TASKS_PER_JOB = 100
"""Beside activities, workflow tasks take next to no time. One is enough to wake a pool, but many add few pods."""
DEFAULT_HEARTBEAT_SECONDS = 60


def sample_of(stats: Mapping[TaskType, TaskQueueStats]) -> Sample:
    jobs = stats.get("activity", stats.get("workflow"))
    assert jobs is not None
    waiting = max(0, jobs.approximate_backlog_count)
    if len(stats) > 1:
        waiting += math.ceil(max(0, stats["workflow"].approximate_backlog_count) / WORKFLOW_TASKS_PER_JOB)
    ages = [
        each.approximate_backlog_age.ToMilliseconds() / 1000
        for each in stats.values()
        if each.approximate_backlog_count
    ]
    return Sample(
        waiting=waiting,
        oldest_wait_seconds=max([0.0, *ages]),
        arrival_rate=jobs.tasks_add_rate if 0 <= jobs.tasks_add_rate < math.inf else None,
        lag_seconds=2 * CACHE_SECONDS,
    )


def with_workers(
    sample: Sample, beats: Sequence[WorkerHeartbeat], task_type: TaskType, pods: Collection[str], now: float
) -> Sample:
    """Running tasks are known only once every pod has reported."""
    tasks: dict[str, int] = {}
    lag_seconds = sample.lag_seconds
    for beat in beats:
        interval = beat.elapsed_since_last_heartbeat.ToSeconds() or DEFAULT_HEARTBEAT_SECONDS
        if now - beat.heartbeat_time.seconds <= 2 * interval + CACHE_SECONDS:
            slots = beat.activity_task_slots_info if task_type == "activity" else beat.workflow_task_slots_info
            host = beat.host_info.host_name
            tasks[host] = tasks.get(host, 0) + max(0, slots.current_used_slots)
            lag_seconds = max(lag_seconds, min(interval, DEFAULT_HEARTBEAT_SECONDS) + CACHE_SECONDS)
    running = sum(tasks.values()) if tasks and tasks.keys() >= set(pods) else None
    holders = tuple(Holder(host, jobs) for host, jobs in tasks.items())
    return replace(sample, running=running, holders=holders or None, lists_idle=True, lag_seconds=lag_seconds)
