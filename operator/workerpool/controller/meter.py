"""What is known of one pool's load: its latest reading, who holds which jobs, and the size that sizing advises."""

from collections.abc import Collection, Mapping

from workerpool.api.status import Load
from workerpool.api.units import parse_duration
from workerpool.controller.plan import Plan
from workerpool.fleet import work
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Work
from workerpool.sizing import law, load
from workerpool.sizing.sample import Sample
from workerpool.sources.errors import SourceError

DEPARTED_PODS_REMEMBERED = 500
NEW_STARTUP_WEIGHT = 0.2


class Meter:
    def __init__(self, replicas: int, published: Load) -> None:
        """A fresh operator carries on from the size that it finds, and from the estimates in status."""
        rate = float(published.arrival_rate) if published.arrival_rate else None
        estimate = load.resume(rate, _seconds(published.service_time))
        self.sizing = law.Sizing(replicas=replicas, wanted=replicas, load=estimate)
        self.startup_seconds = _seconds(published.startup_time)
        self.reading: Sample | SourceError | None = None
        self.work: Mapping[str, Work] = {}
        self._departed: dict[str, None] = {}

    def take(self, reading: Sample | SourceError, plan: Plan, pods: Collection[SeenPod], now: float) -> bool:
        """Whether anything that the fleet or status depends on may have changed."""
        before, sample, self.work = self.sizing, None, {}
        if isinstance(reading, Sample):
            found = work.attribute(
                reading,
                pods,
                self._departed,
                concurrency=plan.goal.concurrency,
                drain_timeout_seconds=plan.policy.drain_timeout_seconds,
                now=now,
            )
            sample, self.work = found.sample, found.work
        self.sizing = law.size(before, sample, plan.goal, self.startup_seconds, now)
        changed = reading != self.reading or self.sizing.wanted != before.wanted or before.load.arrival_rate != 0
        self.reading = reading
        return changed or self.sizing.cause != before.cause

    def forget_source(self) -> None:
        """Another queue's counters cannot be compared with the last one's."""
        self.reading, self.work = None, {}
        self.sizing = law.Sizing(replicas=self.sizing.replicas, wanted=self.sizing.wanted, load=self.sizing.load)

    def pod_changed(self, before: SeenPod | None, after: SeenPod | None) -> None:
        if before and not after:
            self._departed[before.pod.name] = None
            if len(self._departed) > DEPARTED_PODS_REMEMBERED:
                del self._departed[next(iter(self._departed))]
        elif after and after.pod.ready_since and before and not before.pod.ready_since and not after.pod.crashed_at:
            self._started(max(1.0, after.pod.ready_since - after.created_at))

    def _started(self, seconds: float) -> None:
        typical = self.startup_seconds or min(seconds, 600)
        # One pod that waited for a node, or passed its probe a second time, must not count for too much.
        self.startup_seconds = typical + NEW_STARTUP_WEIGHT * (min(seconds, 3 * typical) - typical)


def _seconds(duration: str | None) -> float | None:
    return parse_duration(duration) if duration else None
