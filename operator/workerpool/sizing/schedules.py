"""The fewest pods that a pool may have at a given time."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from workerpool.api.scaling import Schedule

LONGEST_LOOK_BACK_SECONDS = 366 * 86400


class Floor(NamedTuple):
    pods: int = 0
    cron: str | None = None
    """Of the schedule that sets it, if one does."""
    until: float = math.inf
    """It cannot change before this, so the calendar need not be consulted again."""


def floor_at(min_replicas: int, schedules: Iterable[Schedule], lead_seconds: float, now: float) -> Floor:
    """A schedule's floor is raised `lead_seconds` early, so that its pods are ready when it begins."""
    pods, cron, until = min_replicas, None, math.inf
    for schedule in schedules:
        begins_at = _first_time_after(schedule, now - min(schedule.duration, LONGEST_LOOK_BACK_SECONDS))
        in_force = now >= begins_at - lead_seconds
        until = min(until, begins_at + schedule.duration if in_force else begins_at - lead_seconds)
        if in_force and schedule.min_replicas > pods:
            pods, cron = schedule.min_replicas, schedule.cron
    return Floor(pods, cron, until)


def _first_time_after(schedule: Schedule, moment: float) -> float:
    times = CronSim(schedule.cron, datetime.fromtimestamp(moment, ZoneInfo(schedule.time_zone)))
    # In the hour that repeats when clocks go back, the next time on the wall may be one that has already passed.
    return next((time.timestamp() for time in times if time.timestamp() > moment), math.inf)
