"""A pool's spec, in the terms that sizing and the fleet rules take."""

from dataclasses import dataclass, field

from workerpool.api.names import Json
from workerpool.api.spec import Spec
from workerpool.fleet import budget, manifests
from workerpool.fleet.policy import policy_for
from workerpool.fleet.state import Policy
from workerpool.sizing.goal import Goal, goal_for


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
    policy = policy_for(spec)
    goal = goal_for(spec, budget.ceiling(policy))
    return Plan(spec, revision or manifests.revision_of(spec.template, spec.drain), goal, policy)
