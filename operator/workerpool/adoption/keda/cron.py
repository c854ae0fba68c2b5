"""KEDA's cron trigger has a start and an end. A schedule has a start and a duration."""

from collections import defaultdict
from datetime import datetime
from itertools import islice

from cronsim import CronSim, CronSimError

from workerpool.adoption.keda.resources import NoSourceError
from workerpool.adoption.keda.trigger import Trigger
from workerpool.api.names import Json
from workerpool.api.units import format_duration

_ANY_MOMENT = datetime(2024, 1, 1)
_STARTS_COMPARED = 200


def schedules(trigger: Trigger) -> list[Json]:
    start, end = (trigger.required(name).replace("?", "*") for name in ("start", "end"))
    replicas, zone = trigger.required("desiredReplicas"), trigger.required("timezone")
    if not (replicas.isascii() and replicas.isdecimal() and len(replicas) < 8):
        raise NoSourceError("the cron trigger's desiredReplicas is not a whole number")
    return [
        {"cron": cron, "duration": format_duration(seconds), "timeZone": zone, "minReplicas": int(replicas)}
        for cron, seconds in _windows(trigger, start, end).items()
    ]


def _windows(trigger: Trigger, start: str, end: str) -> dict[str, float]:
    try:
        starts = list(islice(CronSim(start, _ANY_MOMENT), _STARTS_COMPARED))
        lengths = {(at.isoweekday() % 7, (next(CronSim(end, at)) - at).total_seconds()) for at in starts}
        longest = max(seconds for _, seconds in lengths)
    except (CronSimError, StopIteration, ValueError):
        raise NoSourceError(f"the cron trigger from {start} to {end} cannot be read") from None
    days_of: defaultdict[float, list[str]] = defaultdict(list)
    for day, seconds in sorted(lengths):
        days_of[seconds].append(str(day))
    if len(days_of) == 1:
        return {start: longest}
    fields = start.split()
    if (
        len(dict(lengths)) == len(lengths) and fields[2] == "*"
    ):  # As with weeknights, where Friday's lasts until Monday.
        return {" ".join([*fields[:4], ",".join(days)]): seconds for seconds, days in days_of.items()}
    trigger.notes.guessed.append(f"the windows from {start} to {end} differ in length, so each lasts as the longest")
    return {start: longest}
