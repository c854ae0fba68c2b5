"""Pure: sizing's part of a pool's status."""

from workerpool.api.status import Condition, Load, condition
from workerpool.api.units import count, format_duration, format_number
from workerpool.controller.plan import Plan
from workerpool.sizing.explain import explain
from workerpool.sizing.law import Sizing
from workerpool.sizing.limits import Limit
from workerpool.sizing.surplus import LAST_POD_STAYS_FOR_JOBS


def explanation(plan: Plan, sizing: Sizing) -> str:
    target = plan.target(sizing.replicas)
    if plan.spec.replicas is not None:
        fixed = f"spec.replicas sets {count(target, 'pod')}"
        return f"{fixed}; sizing advises: {explain(sizing, plan.goal)}" if plan.spec.source else fixed
    sentence = explain(sizing, plan.goal)
    if sizing.limit:
        sentence += f", held at {sizing.limit.pods} as {_cannot_help(sizing.limit)[0]}"
    advised = sizing.limit.pods if sizing.limit else sizing.wanted
    if target > advised:
        floor = f'the schedule "{sizing.floor.cron}"' if sizing.floor.cron else "minReplicas"
        sentence += f", raised to {target} by {floor}"
    elif target < advised:
        sentence += f", capped at {target} by {_ceiling_field(plan)}"
    return sentence + _cold_start_note(plan, sizing)


def _cannot_help(limit: Limit) -> tuple[str, str]:
    """Why more pods would not help, and what would."""
    figure = limit.figure
    match limit.reason:
        case "BrokerLimit":
            return f"the broker lets only {count(figure, 'job')} run at once", "raise the queue's own limit"
        case "Partitions":
            return f"there are no partitions for more than {count(figure, 'pod')}", "add partitions"
        case "HotPartitions":
            return f"all the lag is in {count(figure, 'partition')}", "spread the records over more keys"
        case "Rebalancing":
            return "each change of size rebalances the group", "it grows again once the last pods have had time to join"
        case "IdleWorkers":
            return (
                f"jobs wait beside {count(figure, 'idle pod')}",
                "look for a rate limit, a busy message group, or workers that read another queue",
            )
        case "Unschedulable":
            return f"no node has room for {count(figure, 'pod')}", "add nodes, or lower the pods' requests"


def _cold_start_note(plan: Plan, sizing: Sizing) -> str:
    startup, goal = sizing.startup_seconds, plan.goal
    if not startup or startup <= goal.target_wait_seconds or goal.min_replicas or sizing.wanted > 1:
        return ""
    if (sizing.load.arrival_rate or 0) * startup >= LAST_POD_STAYS_FOR_JOBS:
        return ""
    slow = f"Pods take {format_duration(startup)} to start, which is over targetWait"
    return f". {slow}, so a job that finds none is late: only minReplicas: 1 prevents that"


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
    if spec.replicas is None and sizing.limit:
        cause, fix = _cannot_help(sizing.limit)
        return limited(sizing.limit.reason, f"{cause}, so the pool does not grow: {fix}")
    if spec.replicas is None and not sizing.blind and sizing.sample and sizing.sample.paused:
        return limited("QueuePaused", "the queue is paused at the broker, so waiting jobs get no pods: resume it")
    if (sizing.wanted if spec.replicas is None else spec.replicas) > plan.goal.max_replicas:
        held = f"scaling.{field} holds the pool at {count(plan.goal.max_replicas, 'pod')}"
        return limited(field[0].upper() + field[1:], f"{held}, so jobs may wait longer than targetWait")
    if spec.replicas is not None:
        advice = ": remove it to size the pool by its load" if spec.source else ""
        return limited("FixedReplicas", f"spec.replicas sets the size{advice}")
    return condition("ScalingLimited", False, "Automatic", "the size follows the load" + _cold_start_note(plan, sizing))
