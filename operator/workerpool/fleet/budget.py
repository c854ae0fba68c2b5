"""How many pods the fleet may have, and how few."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from workerpool.fleet.state import Policy
from workerpool.fleet.survey import Group

Counts = Iterable[tuple[Group, int]]
"""A number of pods for each of some revisions."""


def ceiling(policy: Policy) -> int:
    """The highest target that the policy allows."""
    if policy.max_concurrent_jobs is None:
        return policy.max_replicas
    return min(policy.max_replicas, policy.max_concurrent_jobs // policy.concurrency)


@dataclass(slots=True)
class Budget:
    """`target`, `surge` and `unavailable` are in pods of the new revision."""

    policy: Policy
    target: int
    surge: int = 0
    unavailable: int = 0

    @property
    def floor(self) -> int:
        """The capacity that a rollout must keep available."""
        return self.target - self.unavailable

    def room_under_ceilings(self, taken: Counts, concurrency: int) -> int:
        """How many more pods of this concurrency fit within `maxReplicas`, its surge, and `maxConcurrentJobs`."""
        pods = self.policy.max_replicas + self.surge
        job_slots = self.policy.max_concurrent_jobs
        for group, count in taken:
            pods -= count
            if job_slots is not None:
                job_slots -= count * group.concurrency
        return pods if job_slots is None else min(pods, job_slots // concurrency)

    def room_in_surge(self, taken: Counts) -> int:
        """How many more new pods fit within the target and its surge. There is always a place for a trial pod."""
        return max(self.target + self.surge, 1) - self._in_new_pods(taken)

    def room_under_floor(self, taken: Counts) -> int:
        return self.floor - self._in_new_pods(taken)

    def _in_new_pods(self, taken: Counts) -> int:
        """A pod with fewer job slots than a new one counts as that fraction of it: more of them do the same work."""
        whole = self.policy.concurrency
        return sum(count * min(group.concurrency, whole) for group, count in taken) // whole


def for_rollout(policy: Policy, target: int, *, stalled: bool) -> Budget:
    surge = math.ceil(_pods(policy.max_surge, of=max(target, 1)))
    if policy.max_concurrent_jobs is not None:
        surge = min(surge, policy.max_concurrent_jobs // policy.concurrency - target)
    unavailable = math.floor(_pods(policy.max_unavailable, of=target))
    if surge + unavailable == 0:
        unavailable = 1  # Otherwise no pod could ever be replaced.
    return Budget(policy, target, surge, 0 if stalled else min(unavailable, target))


def _pods(amount: int | str, *, of: int) -> float:
    if isinstance(amount, str) and amount.endswith("%"):
        return int(amount[:-1]) * of / 100
    return int(amount)
