"""One pool's sizing over time: its latest answer, and how long its pods take to start."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from workerpool.api.status import Load
from workerpool.api.units import parse_duration
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Work
from workerpool.sizing import law, load
from workerpool.sizing.goal import Goal
from workerpool.sizing.sample import Sample

NEW_STARTUP_WEIGHT = 0.2


class Meter:
    def __init__(self, published: Load) -> None:
        """A fresh operator carries on from the estimates in status."""
        rate = float(published.arrival_rate) if published.arrival_rate else None
        self.sizing = law.Sizing(load=load.resume(rate, _seconds(published.service_time)))
        self.startup_seconds = _seconds(published.startup_time)

    @property
    def service_seconds(self) -> float | None:
        """None until it has been measured."""
        return self.sizing.load.service_seconds

    def start_from(self, replicas: int) -> None:
        """Pods that are found running are given up only as they are seen to be idle."""
        replicas = max(replicas, self.sizing.replicas)
        self.sizing = replace(self.sizing, replicas=replicas, wanted=replicas)

    def take(
        self, sample: Sample | None, goal: Goal, pods: Collection[SeenPod], work: Mapping[str, Work], now: float
    ) -> bool:
        """Whether the advice, or what status says of it, may have changed."""
        before, self.sizing = self.sizing, law.size(self.sizing, sample, goal, self.startup_seconds, now)
        return (self.sizing.wanted, self.sizing.cause) != (before.wanted, before.cause) or before.load.arrival_rate != 0

    def forget_source(self) -> None:
        """Another queue's counters cannot be compared with the last one's."""
        self.sizing = replace(self.sizing, sample=None, ledger=None)

    def pod_changed(self, before: SeenPod | None, after: SeenPod | None) -> None:
        if after and after.pod.ready_since and before and not before.pod.ready_since and not after.pod.crashed_at:
            seconds = max(1.0, after.pod.ready_since - after.created_at)
            typical = self.startup_seconds or min(seconds, 600)
            # One pod that waited for a node, or passed its probe a second time, must not count for too much.
            self.startup_seconds = typical + NEW_STARTUP_WEIGHT * (min(seconds, 3 * typical) - typical)


def _seconds(duration: str | None) -> float | None:
    return parse_duration(duration) if duration else None
