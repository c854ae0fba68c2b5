"""A pool's spec, in the terms that sizing and the fleet rules take."""

from dataclasses import dataclass, field

from workerpool.api.names import RESTART_ANNOTATION, Json
from workerpool.api.spec import Spec
from workerpool.fleet import budget
from workerpool.fleet.policy import policy_for
from workerpool.fleet.state import Policy
from workerpool.sizing.goal import Goal, goal_for


@dataclass(frozen=True, slots=True)
class SeenPool:
    uid: str
    generation: int
    restarted_at: str | None
    spec: Json = field(compare=False)
    status: Json = field(compare=False)
    has_status: bool


def see_pool(body: Json) -> SeenPool | None:
    """None once it is being deleted: from then on, garbage collection drains its workers."""
    metadata = body["metadata"]
    if "deletionTimestamp" in metadata:
        return None
    restarted_at = metadata.get("annotations", {}).get(RESTART_ANNOTATION)
    spec, status = body.get("spec", {}), body.get("status", {})
    return SeenPool(metadata["uid"], metadata["generation"], restarted_at, spec, status, "conditions" in status)


@dataclass(frozen=True, slots=True)
class Plan:
    spec: Spec
    revision: str
    """Empty while there is no template to make one from."""
    goal: Goal
    policy: Policy

    def target(self, advised: int) -> int:
        if self.spec.replicas is not None:
            return min(self.spec.replicas, self.goal.max_replicas)
        return min(max(advised, self.goal.min_replicas), self.goal.max_replicas)


def plan_for(spec: Spec, revision: str) -> Plan:
    policy = policy_for(spec)
    goal = goal_for(spec, budget.ceiling(policy))
    return Plan(spec, revision, goal, policy)
