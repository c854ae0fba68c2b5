"""What a spec asks of the fleet rules."""

from workerpool.api.spec import Spec
from workerpool.fleet.state import Policy


def policy_for(spec: Spec) -> Policy:
    scaling, rollout = spec.scaling, spec.rollout
    return Policy(
        max_replicas=scaling.max_replicas,
        drain_timeout_seconds=spec.drain.timeout,
        concurrency=spec.concurrency,
        max_concurrent_jobs=scaling.max_concurrent_jobs,
        max_surge=rollout.max_surge,
        max_unavailable=rollout.max_unavailable,
        min_ready_seconds=rollout.min_ready_seconds,
        progress_deadline_seconds=rollout.progress_deadline_seconds,
        switched_off=spec.replicas == 0,
    )
