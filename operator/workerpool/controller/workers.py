"""What a pool's pods are doing, as far as its source can tell."""

from collections.abc import Collection, Mapping

from workerpool.api.status import Status
from workerpool.controller.plan import Plan
from workerpool.fleet import trial, work
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Work
from workerpool.sizing.sample import Sample

DEPARTED_PODS_REMEMBERED = 500


class Workers:
    def __init__(self, published: Status) -> None:
        self.work: Mapping[str, Work] = {}
        self.trial = trial.resume(published.update_revision or "", deaf=bool(published.update_takes_no_jobs))
        self._departed: dict[str, None] = {}

    def pod_left(self, name: str) -> None:
        self._departed[name] = None
        if len(self._departed) > DEPARTED_PODS_REMEMBERED:
            del self._departed[next(iter(self._departed))]

    def lose_sight(self, drain_timeout_seconds: float) -> None:
        """A job that has outrun the drain timeout is taken to run still, as stopping its pod could kill it."""
        self.work = {
            pod: held for pod, held in self.work.items() if (held.oldest_job_seconds or 0) > drain_timeout_seconds
        }

    def take(self, sample: Sample, plan: Plan, pods: Collection[SeenPod], now: float) -> work.Attribution:
        found = work.attribute(
            sample,
            pods,
            self._departed,
            concurrency=plan.policy.concurrency,
            drain_timeout_seconds=plan.policy.drain_timeout_seconds,
            now=now,
        )
        self.work = found.work
        if sample.waiting or sample.running or self.trial.jobs_wait_since or self.trial.just_resumed:
            held_back = sample.paused or sample.most_jobs_at_once is not None or sample.partitions is not None
            jobs_wait = sample.waiting > sample.prefetched and not held_back and found.names_every_worker
            new = (seen.pod for seen in pods if seen.revision == plan.revision)
            self.trial = trial.advance(
                self.trial, plan.revision, new, found.work, jobs_wait=jobs_wait, lag=sample.lag_seconds, now=now
            )
        return found
