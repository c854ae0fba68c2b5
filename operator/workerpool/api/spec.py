"""What a user writes."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, WithJsonSchema

from workerpool.api.busy_probe import BusyProbe
from workerpool.api.model import (
    INT_OR_STRING,
    PERCENTAGE,
    VALIDATIONS,
    Count,
    Duration,
    Model,
    ObjectName,
    PositiveCount,
    Rule,
    exactly_one,
)
from workerpool.api.names import Json
from workerpool.api.scaling import Scaling
from workerpool.api.sources import Source

POD_TEMPLATE_MARK = "x-pod-template"

_PODS_OR_PERCENTAGE = Rule(
    'write a number of pods, such as 2, or a percentage, such as "25%"',
    f"type(self) == int ? self >= 0 : self.matches('{PERCENTAGE}')",
    lambda value: value >= 0 if isinstance(value, int) else re.fullmatch(PERCENTAGE, value),
)
PodsOrPercentage = Annotated[
    int | str,
    AfterValidator(_PODS_OR_PERCENTAGE.check),
    WithJsonSchema({INT_OR_STRING: True, VALIDATIONS: [_PODS_OR_PERCENTAGE.as_validation()]}),
]
PodTemplate = Annotated[Json, WithJsonSchema({POD_TEMPLATE_MARK: True})]
Variable = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")]


class Drain(Model):
    timeout: Duration
    """The longest job, such as 10m. A stopping pod gets this long to finish; its grace period is derived from it."""
    timeout_env: Annotated[tuple[Variable, ...], Field(max_length=16)] = ()
    """More variables to set to the timeout in seconds, beside WORKERPOOL_DRAIN_TIMEOUT_SECONDS."""


class Rollout(Model):
    rules = (
        Rule(
            "progressDeadlineSeconds must be above minReadySeconds, or every release would stall",
            "self.progressDeadlineSeconds > self.minReadySeconds",
            lambda rollout: rollout.progress_deadline_seconds > rollout.min_ready_seconds,
            field="progressDeadlineSeconds",
        ),
    )

    max_surge: PodsOrPercentage = "25%"
    """Extra pods allowed during a release, as a number or a percentage. Terminating pods count."""
    max_unavailable: PodsOrPercentage = 0
    """Pods that may be missing during a release, as a number or a percentage."""
    min_ready_seconds: Count = 10
    """How long a new pod must be Ready, without a crash, before an old one gives way to it."""
    progress_deadline_seconds: PositiveCount = 600
    """How long new pods may stay unavailable before the pool is Stalled. Waiting for a drain does not count."""


class TemplateFrom(Model):
    rules = (
        Rule(
            "a StatefulSet cannot be taken over, as a pool's pods have no fixed names or volumes: use template",
            "!has(self.statefulSet)",
            lambda origin: origin.stateful_set is None,
            field="statefulSet",
        ),
        Rule(
            "name the Deployment to take over",
            "has(self.deployment) || has(self.statefulSet)",
            lambda origin: origin.deployment,
            field="deployment",
        ),
    )

    deployment: ObjectName | None = None
    """The Deployment's name, in the pool's namespace."""
    stateful_set: ObjectName | None = None
    """Not supported. It is listed only so that it can be refused in plain words."""


def _pod_spec(spec: "Spec") -> Json:
    return (spec.template or {}).get("spec") or {}


class Spec(Model):
    rules = (
        Rule(
            "set source, so that the pool can size itself, or set replicas",
            "has(self.source) || has(self.replicas)",
            lambda spec: spec.source or spec.replicas is not None,
        ),
        Rule(
            "busyProbe adds to what a source reads: set source too, or remove busyProbe",
            "!has(self.busyProbe) || has(self.source)",
            lambda spec: not spec.busy_probe or spec.source,
            field="busyProbe",
        ),
        Rule(
            "maxConcurrentJobs is below concurrency, so no pod could run: raise it, or lower concurrency",
            "!has(self.scaling.maxConcurrentJobs) || self.scaling.maxConcurrentJobs >= self.concurrency",
            lambda spec: (spec.scaling.max_concurrent_jobs or spec.concurrency) >= spec.concurrency,
            field="scaling.maxConcurrentJobs",
        ),
        exactly_one("template", "template_from", message="set one of template and templateFrom"),
        Rule(
            "add the worker's container under template.spec.containers",
            "!has(self.template) || (has(self.template.spec) && size(self.template.spec.containers) > 0)",
            lambda spec: spec.template is None or _pod_spec(spec).get("containers"),
            field="template",
        ),
        Rule(
            "remove terminationGracePeriodSeconds and set drain.timeout: the grace period is derived from it",
            "!has(self.template) || !has(self.template.spec) || !has(self.template.spec.terminationGracePeriodSeconds)",
            lambda spec: _pod_spec(spec).get("terminationGracePeriodSeconds") is None,
            field="template.spec.terminationGracePeriodSeconds",
        ),
    )

    source: Source | None = None
    """The queue to measure. The operator only reads it. Optional when replicas is set."""
    concurrency: PositiveCount = 1
    """Jobs that one pod runs at once."""
    scaling: Scaling
    """How long jobs may wait, and the limits on the pool's size."""
    replicas: Count | None = None
    """Overrides sizing, which keeps advising in status. kubectl scale and an HPA set it. The ceilings still hold."""
    paused: bool = False
    """Creates and changes no Deployment, but keeps measuring and advising."""
    drain: Drain
    """How long a stopping pod may take to finish its jobs. Changing it is a release."""
    rollout: Rollout = Field(default_factory=Rollout)
    """How a release replaces pods."""
    busy_probe: BusyProbe | None = None
    """Asks the pods how many jobs they hold, where the broker cannot say."""
    template: PodTemplate | None = None
    """The workers' pod, as in a Deployment. Changing it is a release."""
    template_from: TemplateFrom | None = None
    """Takes over a Deployment that something else renders: follows its template, and drains its pods."""
