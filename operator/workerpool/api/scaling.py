"""`spec.scaling`."""

import re
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, WithJsonSchema

from workerpool.api.model import (
    INT_OR_STRING,
    PERCENTAGE,
    VALIDATIONS,
    Count,
    Duration,
    Model,
    PositiveCount,
    Rule,
    written,
)

_IS_PERCENTAGE = Rule(
    'write a percentage, such as "20%"',
    f"type(self) == string && self.matches('{PERCENTAGE}')",
    lambda value: isinstance(value, str) and re.fullmatch(PERCENTAGE, value),
)
# A bare number gets past the type check only so that CEL can refuse it in helpful words.
Percentage = Annotated[
    int | str,
    AfterValidator(_IS_PERCENTAGE.check),
    WithJsonSchema({INT_OR_STRING: True, "maxLength": 20, VALIDATIONS: [_IS_PERCENTAGE.as_validation()]}),
]


def _cron_field(value: str) -> str:
    item = f"([*]|({value})(-({value}))?)(/0?[1-9][0-9]?)?"
    return f"{item}(,{item})*"


_CRON_FIELDS = (
    "[0-5]?[0-9]",
    "[01]?[0-9]|2[0-3]",
    "0?[1-9]|[12][0-9]|3[01]|LW?",
    "0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC",
    "([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(L|#[1-5])?",
)
_CRON = f"(?i)^ *{' +'.join(map(_cron_field, _CRON_FIELDS))} *$"


def _is_cron(text: str) -> bool:
    try:
        return bool(re.match(_CRON, text) and next(CronSim(text, datetime(2000, 1, 1, tzinfo=UTC)), None))
    except CronSimError:
        return False


def _is_time_zone(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


class Schedule(Model):
    rules = (
        Rule(
            'write a minute, hour, day, month and weekday that can occur, such as "30 8 * * MON-FRI"',
            f"self.cron.matches('{_CRON}')",
            lambda schedule: _is_cron(schedule.cron),
            field="cron",
        ),
        Rule(
            "name a time zone of the IANA database, such as Europe/Paris or UTC",
            # For a zone that the API server does not know, this is an error, which it reports with the message.
            "timestamp('2000-01-01T00:00:00Z').getHours(self.timeZone) >= 0 && self.timeZone.matches('^[A-Z]')",
            lambda schedule: _is_time_zone(schedule.time_zone),
            field="timeZone",
        ),
    )

    cron: Annotated[str, Field(max_length=100)]
    """When the floor begins, such as "30 8 * * MON-FRI". Pods are started early enough to be ready by then."""
    duration: Duration
    """How long the floor lasts each time."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """The zone that cron is read in, such as Europe/Paris. Daylight saving is followed."""
    min_replicas: PositiveCount
    """Pods to keep for that time, whatever the load."""


class Scaling(Model):
    rules = (
        Rule(
            "minReplicas is above maxReplicas: lower the first or raise the second",
            "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
            lambda scaling: (scaling.min_replicas or 0) <= scaling.max_replicas,
            field="minReplicas",
        ),
        Rule(
            "a schedule's minReplicas is above maxReplicas: lower the first or raise the second",
            "!has(self.schedules) || self.schedules.all(each, each.minReplicas <= self.maxReplicas)",
            lambda scaling: all(each.min_replicas <= scaling.max_replicas for each in scaling.schedules),
            field="schedules",
        ),
    )

    min_replicas: Count | None = None
    """Pods to keep when there is no work. Defaults to 0, or to 1 for Sidekiq, whose workers also run periodic jobs."""
    max_replicas: PositiveCount
    """The most pods to run. A rollout may add its surge on top."""
    target_wait: Duration = written("30s")
    """95% of jobs should start within this time. A longer wait lets the queue absorb peaks, and costs less."""
    service_time: Duration | None = None
    """How long a job is assumed to take until that has been measured. Defaults to drain.timeout."""
    headroom: Percentage | None = None
    """Spare pods for peaks and retries: "20%" keeps at least 1.2 times the steady size."""
    max_concurrent_jobs: PositiveCount | None = None
    """The most jobs that may run at once, such as what a database can take. Rollouts stay inside it too."""
    schedules: Annotated[tuple[Schedule, ...], Field(max_length=16)] = ()
    """Floors for known peaks. Where several are in force, the highest counts."""
