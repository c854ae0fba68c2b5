"""What clients send and see, and the rules that need no database."""

import random
import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal, Self
from uuid import UUID

from croniter import CroniterError, croniter
from pydantic import AwareDatetime, BaseModel, Field, field_validator, model_validator

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ENDED = ("succeeded", "failed", "cancelled")
QUEUES = ["quick", "slow", "webhooks"]

HEAD_START = timedelta(minutes=1)
"""For each level of priority. Waiting earns the same, so a job is promoted one level a minute and none starves."""


class Permanent(Exception):
    """A failure that trying again cannot mend. The client sees its text."""


class Transient(Exception):
    """A failure that may pass. The client sees its text, unlike that of an unexpected exception."""


class ReportRequest(BaseModel, extra="forbid"):
    title: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")
    period: str = Field(examples=["2026", "2026-03", "last-year", "last-month"])
    priority: int = Field(0, ge=0, le=9)
    run_at: AwareDatetime | None = None
    repeat: str | None = Field(None, max_length=100, pattern=r"^[ -~]+$", examples=["0 6 1 * *"])

    @field_validator("period")
    @classmethod
    def is_a_year_or_a_month(cls, period: str) -> str:
        if not re.fullmatch("[12][0-9]{3}(-(0[1-9]|1[0-2]))?|last-year|last-month", period):
            raise ValueError("use a year such as 2026, a month such as 2026-03, last-year or last-month")
        return period

    @field_validator("run_at")
    @classmethod
    def is_plausible(cls, run_at: datetime | None) -> datetime | None:
        if run_at and not 2000 <= run_at.year <= 2100:
            raise ValueError("the year must be from 2000 to 2100")
        return run_at and run_at.astimezone(UTC)

    @model_validator(mode="after")
    def repeats_by_cron(self) -> Self:
        try:
            if self.repeat and len(self.repeat.split()) != 5:
                raise CroniterError("it needs five fields")
            self.due_at(datetime.now(UTC))
        except CroniterError as error:
            raise ValueError(f"repeat is not a usable cron expression: {error}") from None
        return self

    @property
    def queue(self) -> str:
        return "slow" if self.period == "last-year" or self.period.isdigit() else "quick"

    def due_at(self, now: datetime) -> datetime:
        # A time in the past counts as now, or it would be a way to jump the queue.
        start = max(now, self.run_at or now)
        return croniter(self.repeat, start).get_next(datetime) if self.repeat else start

    def months(self, due_at: datetime) -> list[date]:
        today = due_at.astimezone(UTC).date()
        last_month = today.replace(day=1) - timedelta(days=1)
        relative = {"last-year": f"{today.year - 1}", "last-month": f"{last_month:%Y-%m}"}
        year, _, month = relative.get(self.period, self.period).partition("-")
        return [date(int(year), number, 1) for number in ([int(month)] if month else range(1, 13))]


class Job(BaseModel):
    id: UUID
    queue: str
    request: dict[str, Any]
    state: State
    progress: float
    attempts: int
    max_attempts: int
    result: dict[str, Any] | None
    error: str | None
    next_id: UUID | None
    created_at: datetime
    due_at: datetime
    finished_at: datetime | None

    tenant: str = Field(exclude=True)
    steps_done: int = Field(exclude=True)


def backoff(attempts: int, first_seconds: float, most_seconds: float) -> timedelta:
    """Full jitter: anywhere up to a bound that doubles, so jobs that failed together do not return together."""
    return timedelta(seconds=random.uniform(0, min(most_seconds, first_seconds * 2 ** min(attempts - 1, 30))))
