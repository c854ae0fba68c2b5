"""Rules 6 to 8: which pods go first, and which a scale-down must leave."""

from collections.abc import Mapping

from workerpool.fleet.state import Pod, Policy, Work
from workerpool.fleet.survey import Group

LOWEST_DELETION_COST = -(2**31) + 1
"""The annotation is an int32."""


def loss(pod: Pod, work: Mapping[str, Work], policy: Policy) -> tuple[bool, float, float]:
    """Sorts pods by what stopping them puts at risk: idle, unknown, fewest jobs, and last any with an overlong job.

    Between equally busy pods, the one whose latest job began first should be the first to finish.
    """
    held = work.get(pod.name)
    if held is None:
        return False, 0.5, 0
    return _has_overlong_job(pod, work, policy), held.jobs, -(held.newest_job_seconds or 0) if held.jobs else 0


def deletion_costs(
    group: Group, replicas: int, work: Mapping[str, Work], policy: Policy, *, replacing: bool
) -> dict[str, int]:
    """The costs to write so that lowering the group to `replicas` removes the right pods."""
    if replicas == 0 or not group.serving:
        return {}
    ranked = _first_to_go(group, work, policy, replacing=replacing)
    doomed, survivors = ranked[:-replicas], ranked[-replicas:]
    # A survivor may still carry the mark of an earlier batch. It must not go before a victim, or a pod not yet seen.
    cost = max(min(pod.deletion_cost for pod in survivors) - 1, LOWEST_DELETION_COST)
    costs = {pod.name: cost for pod in doomed if pod.deletion_cost > cost}
    if group.replicas > len(group.serving):
        costs |= {pod.name: 0 for pod in survivors if pod.deletion_cost < 0}
    return costs


def next_to_go(serving: list[Pod], replicas: int) -> list[Pod]:
    """The pods that the ReplicaSet will remove to reach `replicas`, once their deletion costs have been written."""
    ranked = sorted(serving, key=lambda pod: (_standing(pod), pod.deletion_cost))
    return ranked[: max(0, len(serving) - replicas)]


def sparing_booting_pods(
    group: Group, replicas: int, work: Mapping[str, Work], policy: Policy, *, replacing: bool
) -> int:
    """`replicas`, unless that would stop a booting pod: then only the pods with no node go.

    As PID 1, a worker loses a SIGTERM that comes before its handler. It would take jobs until it was killed.
    """
    if group.booting and replicas < group.replicas:
        ranked = _first_to_go(group, work, policy, replacing=replacing)
        doomed = ranked[: max(0, len(ranked) - replicas)]
        # Among pods that are not Ready, the ReplicaSet takes a Pending one before any that is marked.
        at_risk = doomed + [pod for pod in ranked if _standing(pod) == 1]
        if any(pod.has_node for pod in doomed) and any(pod.name in group.booting for pod in at_risk):
            return sum(pod.has_node for pod in ranked)
    return replicas


def must_stay(group: Group, work: Mapping[str, Work], policy: Policy) -> int:
    """The fewest pods that the group can shrink to without stopping a job that has outrun the drain timeout."""
    holders = [pod for pod in group.serving if _has_overlong_job(pod, work, policy)]
    if any(pod.ready_since is None for pod in holders):
        return len(group.serving)  # It would be the first to go.
    return len(holders)


def _first_to_go(group: Group, work: Mapping[str, Work], policy: Policy, *, replacing: bool) -> list[Pod]:
    """A rollout counts on the available pods and keeps them. A scale-down keeps a busy pod, however young."""
    available = {pod.name for pod in group.available}
    return sorted(
        group.serving,
        key=lambda pod: (
            _standing(pod),
            replacing and pod.name in available,
            loss(pod, work, policy),
            pod.name in available,
            pod.name in group.booting,
            pod.deletion_cost,
        ),
    )


def _standing(pod: Pod) -> int:
    """Whatever they cost, the ReplicaSet takes pods with no node first, and then those that are not Ready."""
    return 2 if pod.ready_since is not None else int(pod.has_node)


def _has_overlong_job(pod: Pod, work: Mapping[str, Work], policy: Policy) -> bool:
    held = work.get(pod.name)
    if held is None or not held.jobs or (held.oldest_job_seconds or 0) <= policy.drain_timeout_seconds:
        return False
    # The broker goes on listing the jobs of a worker that died.
    return pod.ready_since is not None or pod.crashed_at is None
