"""Pure: sizing's part of a pool's status."""

from workerpool.api.status import Condition, Load, condition
from workerpool.api.units import count, format_duration, format_number
from workerpool.controller.plan import Plan
from workerpool.sizing.explain import explain
from workerpool.sizing.law import Sizing


def explanation(plan: Plan, sizing: Sizing) -> str:
    target = plan.target(sizing.replicas)
    if plan.spec.replicas is not None:
        fixed = f"spec.replicas sets {count(target, 'pod')}"
        return f"{fixed}; sizing advises: {explain(sizing, plan.goal)}" if plan.spec.source else fixed
    sentence = explain(sizing, plan.goal)
    if target > sizing.wanted:
        return f"{sentence}, raised to {target} by minReplicas"
    if target < sizing.wanted:
        return f"{sentence}, capped at {target} by {_ceiling_field(plan)}"
    return sentence


def _ceiling_field(plan: Plan) -> str:
    return "maxReplicas" if plan.goal.max_replicas == plan.spec.scaling.max_replicas else "maxConcurrentJobs"


def load(sizing: Sizing, startup_seconds: float | None, *, blind: bool) -> Load:
    estimate = sizing.load
    sample = None if blind else sizing.sample
    rate, oldest = estimate.arrival_rate, sample.oldest_wait_seconds if sample else None
    return Load(
        arrival_rate=format_number(rate) if sample and rate is not None else None,
        service_time=format_duration(estimate.service_seconds) if estimate.service_seconds else None,
        startup_time=format_duration(startup_seconds) if startup_seconds else None,
        oldest_wait=format_duration(round(oldest)) if oldest is not None else None,
        waiting=sample.waiting if sample else None,
        running=sample.running if sample else None,
        dead_letters=sample.dead_letters if sample else None,
    )


def limit(plan: Plan, sizing: Sizing) -> Condition:
    def limited(reason: str, message: str) -> Condition:
        return condition("ScalingLimited", True, reason, message)

    spec, field = plan.spec, _ceiling_field(plan)
    if spec.paused:
        return limited("Paused", "spec.paused is set, so the advice is not acted on")
    if (sizing.wanted if spec.replicas is None else spec.replicas) > plan.goal.max_replicas:
        held = f"scaling.{field} holds the pool at {count(plan.goal.max_replicas, 'pod')}"
        return limited(field[0].upper() + field[1:], f"{held}, so jobs may wait longer than targetWait")
    if spec.replicas is not None:
        advice = ": remove it to size the pool by its load" if spec.source else ""
        return limited("FixedReplicas", f"spec.replicas sets the size{advice}")
    return condition("ScalingLimited", False, "Automatic", "the size follows the load")
