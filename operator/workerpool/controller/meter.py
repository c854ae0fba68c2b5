"""One pool's sizing over time: its latest answer, and what it has seen of its pods."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from workerpool.api.status import Load
from workerpool.api.units import parse_duration
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Work
from workerpool.sizing import law, load
from workerpool.sizing.crew import Crew
from workerpool.sizing.goal import Goal
from workerpool.sizing.sample import Sample

NEW_STARTUP_WEIGHT = 0.2
IDLE_AFTER_SECONDS = 10
BOOTING_SECONDS = 60
"""A pod without a probe is Ready at once. Until it has taken a job, it is given this much longer to boot."""


class Meter:
    def __init__(self, published: Load) -> None:
        """A fresh operator carries on from the estimates in status."""
        rate = float(published.arrival_rate) if published.arrival_rate else None
        self.sizing = law.Sizing(load=load.resume(rate, _seconds(published.service_time)))
        self.startup_seconds = _seconds(published.startup_time)
        self._booting: dict[str, float] = {}
        """Pods that have turned Ready and taken no job yet, with how long each has taken so far."""
        self._passing_over: dict[str, float] = {}
        """Pods that hold nothing while jobs wait, with when that began."""

    @property
    def service_seconds(self) -> float | None:
        """None until it can be trusted."""
        return self.sizing.load.service_seconds

    def start_from(self, replicas: int) -> None:
        """Pods that are found running are given up only as they are seen to be idle."""
        replicas = max(replicas, self.sizing.replicas)
        self.sizing = replace(self.sizing, replicas=replicas, wanted=replicas, watched_since=None, rests_until=0.0)

    def take(
        self, sample: Sample | None, goal: Goal, pods: Collection[SeenPod], work: Mapping[str, Work], now: float
    ) -> bool:
        """Whether the advice, or what status says of it, may have changed."""
        before, startup, crew = self.sizing, self.startup_seconds, None
        if self._booting:
            self._time_boots(sample, pods, work, now)
        if sample and (sample.waiting or sample.running is None):
            crew = self._crew(sample, pods, work, now)
        elif self._passing_over:
            self._passing_over = {}
        self.sizing = after = law.size(before, sample, goal, self.startup_seconds, now, crew)
        if after is before:
            return False
        return bool(before.load.arrivals) or startup != self.startup_seconds or _advice(after) != _advice(before)

    def forget_source(self) -> None:
        """Another queue's counters cannot be compared with the last one's."""
        self.sizing = replace(self.sizing, sample=None, ledger=None, watched_since=None, rests_until=0.0)

    def pod_changed(self, before: SeenPod | None, after: SeenPod | None) -> None:
        if before and after and after.pod.ready_since and not before.pod.ready_since and not after.pod.crashed_at:
            self._booting[after.pod.name] = after.pod.ready_since - after.created_at
        elif before and not after:
            self._booting.pop(before.pod.name, None)

    def _time_boots(
        self, sample: Sample | None, pods: Collection[SeenPod], work: Mapping[str, Work], now: float
    ) -> None:
        """A pod has started once it is Ready, unless it is then seen to leave jobs waiting before its first."""
        booting, self._booting = self._booting, {}
        for seen in pods:
            if (seconds := booting.get(seen.pod.name)) is None:
                continue
            if sample and sample.waiting and not (sample.paused or sample.partitions) and _holds_nothing(seen, work):
                if now - (seen.pod.ready_since or now) < BOOTING_SECONDS + 2 * (self.startup_seconds or 0):
                    self._booting[seen.pod.name] = max(seconds, now - seen.created_at - sample.lag_seconds)
                    continue
                seconds = (seen.pod.ready_since or now) - seen.created_at  # It is idle, not slow.
            typical = self.startup_seconds or min(max(1.0, seconds), 600)
            # One pod that waited for a node, or passed its probe a second time, must not count for too much.
            self.startup_seconds = typical + NEW_STARTUP_WEIGHT * (min(max(1.0, seconds), 3 * typical) - typical)

    def _crew(self, sample: Sample, pods: Collection[SeenPod], work: Mapping[str, Work], now: float) -> Crew:
        serving = [seen for seen in pods if not (seen.pod.draining or seen.finished)]
        ready = [seen for seen in serving if seen.pod.ready_since]
        # Workers that acknowledge on delivery hold nothing either, but then jobs leave with none running.
        ledger = self.sizing.ledger
        unseen_work = not sample.running and ledger is not None and ledger.completions > 0
        self._passing_over = {
            seen.pod.name: self._passing_over.get(seen.pod.name, now)
            for seen in ready
            if sample.waiting and not sample.paused and not unseen_work and _holds_nothing(seen, work)
        }
        patience = IDLE_AFTER_SECONDS + 2 * sample.lag_seconds
        idle = sum(now - since >= patience and name not in self._booting for name, since in self._passing_over.items())
        unschedulable = sum(seen.problem == "Unschedulable" for seen in serving)
        return Crew(len(ready), idle, unschedulable, len(serving) - unschedulable)


def _holds_nothing(seen: SeenPod, work: Mapping[str, Work]) -> bool:
    held = work.get(seen.pod.name)
    return held is not None and not held.jobs


def _advice(sizing: law.Sizing) -> object:
    return sizing.replicas, sizing.wanted, sizing.demand, sizing.limit, sizing.floor.pods, sizing.load.arrival_rate


def _seconds(duration: str | None) -> float | None:
    return parse_duration(duration) if duration else None
