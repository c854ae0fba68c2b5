"""What the operator reports."""

from typing import Annotated, Literal

from pydantic import Field

from workerpool.api.model import Model
from workerpool.api.units import DURATION_PATTERN

DurationText = Annotated[str, Field(pattern=DURATION_PATTERN)]


class Condition(Model):
    type: str
    """Ready, Reconciling, Stalled, SourceReachable, ScalingLimited or DrainHealthy."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word."""
    message: str
    """The cause, and the fix if there is one."""
    last_transition_time: Annotated[str, Field(json_schema_extra={"format": "date-time"})] | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this describes."""


def condition(type: str, holds: bool, reason: str, message: str) -> Condition:
    return Condition(type=type, status="True" if holds else "False", reason=reason, message=message)


class Load(Model):
    """A signal that is unknown is absent, never zero."""

    arrival_rate: Annotated[str, Field(pattern=r"^[0-9]{1,15}([.][0-9]+)?$")] | None = None
    """Jobs arriving each second."""
    service_time: DurationText | None = None
    """How long a job takes, on average. Absent until it has been measured."""
    startup_time: DurationText | None = None
    """How long a pod takes to become Ready. Absent until it has been measured."""
    oldest_wait: DurationText | None = None
    """How long the oldest waiting job has waited."""
    waiting: int | None = None
    """Jobs that have not started."""
    running: int | None = None
    """Jobs that are running."""
    dead_letters: int | None = None
    """Jobs that the workers gave up on."""


class Original(Model):
    replicas: int | None = None
    """What it is set to run now. Absent if it does not exist."""
    drained_to: int | None = None
    """The count that the pool last left it at. Above this, something else has scaled it up."""


class Status(Model):
    observed_generation: int = -1
    """The generation of the spec that this status describes."""
    desired_replicas: int | None = None
    """The pods that the pool is aiming for."""
    replicas: int | None = None
    """Pods that are not terminating, of every revision."""
    ready_replicas: int | None = None
    """Pods that are Ready and not terminating."""
    updated_replicas: int | None = None
    """Pods of the spec's revision that are not terminating."""
    terminating_replicas: int | None = None
    """Pods that are finishing their jobs before they exit."""
    current_revision: str | None = None
    """The last revision that proved itself. It carries the load if a release stalls."""
    update_revision: str | None = None
    """The revision that the pool runs, or is rolling out."""
    update_takes_no_jobs: bool | None = None
    """Present while that revision's pods are Ready but have left jobs waiting and taken none."""
    selector: str | None = None
    """The label selector for the pool's pods."""
    original: Original | None = None
    """The Deployment that templateFrom names."""
    load: Load | None = None
    """What was measured. It is refreshed every 15 seconds or so; the metrics are live."""
    explanation: str | None = None
    """Why the pool has this size."""
    conditions: Annotated[
        tuple[Condition, ...],
        Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    ] = ()
    """Ready summarises. Reconciling and Stalled are present only while true."""

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)
