"""A pool's spec, in the terms that sizing and the fleet rules take."""

from dataclasses import dataclass, field

from workerpool.api.names import Json
from workerpool.api.spec import Spec
from workerpool.fleet import budget, manifests
from workerpool.fleet.state import Policy
from workerpool.sizing.law import Goal


@dataclass(frozen=True, slots=True)
class SeenPool:
    uid: str
    generation: int
    spec: Json = field(compare=False)
    status: Json = field(compare=False)


def see_pool(body: Json) -> SeenPool | None:
    """None once it is being deleted: from then on, garbage collection drains its workers."""
    metadata = body["metadata"]
    if "deletionTimestamp" in metadata:
        return None
    return SeenPool(metadata["uid"], metadata["generation"], body.get("spec", {}), body.get("status", {}))


@dataclass(frozen=True, slots=True)
class Plan:
    spec: Spec
    revision: str
    goal: Goal
    policy: Policy

    def target(self, advised: int) -> int:
        if self.spec.replicas is not None:
            return min(self.spec.replicas, self.goal.max_replicas)
        return min(max(advised, self.goal.min_replicas), self.goal.max_replicas)


def plan_for(spec: Spec, revision: str | None = None) -> Plan:
    scaling, rollout = spec.scaling, spec.rollout
    policy = Policy(
        max_replicas=scaling.max_replicas,
        drain_timeout_seconds=spec.drain.timeout,
        concurrency=spec.concurrency,
        max_concurrent_jobs=scaling.max_concurrent_jobs,
        max_surge=rollout.max_surge,
        max_unavailable=rollout.max_unavailable,
        min_ready_seconds=rollout.min_ready_seconds,
        progress_deadline_seconds=rollout.progress_deadline_seconds,
    )
    goal = Goal(
        concurrency=spec.concurrency,
        target_wait_seconds=scaling.target_wait,
        guessed_service_seconds=scaling.service_time or spec.drain.timeout,
        min_replicas=scaling.min_replicas,
        max_replicas=budget.ceiling(policy),
    )
    return Plan(spec, revision or manifests.revision_of(spec.template, spec.drain), goal, policy)
