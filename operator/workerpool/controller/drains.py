"""Follows each of a pool's pods from the moment it is told to stop, and keeps what that shows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from workerpool.api.status import Condition, condition
from workerpool.fleet import diagnosis
from workerpool.fleet.diagnosis import Finding
from workerpool.fleet.exits import Cause, classify, crashed_lately
from workerpool.fleet.observe import KILLED, SeenPod
from workerpool.fleet.work import Attribution

DRAIN_SECONDS_BUCKETS = (1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, float("inf"))
EVIDENCE_SECONDS = 1
"""How long after an exit, beyond the source's lag, a reading is sure to reflect it."""


@dataclass(slots=True)
class _Drain:
    seen: SeenPod
    noticed_at: float
    job_ids: frozenset[str] = frozenset()
    """The last jobs that it was seen to hold."""
    jobs: int | None = None
    last_start: float | None = None
    exit_seen_at: float | None = None
    left_jobs: bool | None = None


@dataclass(slots=True)
class Tally:
    exits: Counter[Cause] = field(default_factory=Counter)
    drains_within: Counter[float] = field(default_factory=Counter)
    """By the smallest of DRAIN_SECONDS_BUCKETS that they fit in."""
    drain_seconds: float = 0.0


class Drains:
    def __init__(self, published: Condition | None, revision: str, now: float) -> None:
        self.tally = Tally()
        self._revision = revision
        self._draining: dict[str, _Drain] = {}
        self._drained_well: str | None = None
        self._finding: Finding | None = None
        for reason in diagnosis.BY_GRAVITY:
            if published and published.reason == reason:
                self._finding = Finding(reason, published.message, culprit="", found_during=revision, seen_at=now)

    def pod_changed(self, before: SeenPod | None, after: SeenPod | None, now: float) -> None:
        if before is None or after is None or before.finished:
            return
        if after.stop and (after.pod.draining or after.finished):
            drain = self._draining.setdefault(after.pod.name, _Drain(after, now))
            drain.seen = after
            if after.finished:
                drain.exit_seen_at = now
        elif after.finished or (after.ending and after.ending != before.ending):
            self.tally.exits[classify(after, left_jobs=False)] += 1

    def take(
        self, found: Attribution | None, pods: Collection[SeenPod], timeout: float, service: float | None, now: float
    ) -> None:
        """Call with each reading, or with None when there is none to be had."""
        stopping = {seen.pod.name: seen for seen in pods if seen.stop}
        for name, seen in stopping.items():
            self._draining.setdefault(name, _Drain(seen, now))
        for name, drain in list(self._draining.items()):
            if drain.exit_seen_at is None and name not in stopping:
                del self._draining[name]  # Deleted by force, or lost with its node: it went without a last word.
            elif drain.exit_seen_at is None:
                self._watch(drain, found, now)
            elif self._weigh(drain, found, now - drain.exit_seen_at):
                self._conclude(self._draining.pop(name), now)
        if found and (found.sample.running or service):
            ages = ((pod, work.oldest_job_seconds) for pod, work in found.work.items() if work.oldest_job_seconds)
            longest = max(ages, key=lambda each: each[1], default=None)
            self._note(diagnosis.of_job_lengths(longest, service, found.sample, timeout, self._revision), now)

    @property
    def following(self) -> bool:
        return bool(self._draining)

    def condition(self, revision: str, pods: Collection[SeenPod], now: float) -> Condition:
        self._revision = revision
        if self._finding:
            with_pods = {seen.revision for seen in pods} | {drain.seen.revision for drain in self._draining.values()}
            if diagnosis.still_stands(self._finding, revision, with_pods, self._drained_well == revision, now):
                return condition("DrainHealthy", False, self._finding.reason, self._finding.message)
            self._finding = None
        return condition("DrainHealthy", True, "NoProblemSeen", "no worker has been seen to drain badly")

    def _watch(self, drain: _Drain, found: Attribution | None, now: float) -> None:
        if not found or not drain.seen.stop or not (work := found.work.get(drain.seen.pod.name)):
            return
        # By the cluster's clock, whatever ours says, and erring on the early side.
        read_at = now - found.sample.lag_seconds - (drain.noticed_at - drain.seen.stop.asked_at)
        if work.newest_job_seconds is None:
            if drain.jobs is not None and work.jobs > drain.jobs:
                drain.last_start = read_at - 1
        # A worker that renews its claim on a job makes it look new.
        elif not work.job_ids or (drain.jobs is not None and work.job_ids - drain.job_ids):
            drain.last_start = read_at - work.newest_job_seconds
        drain.jobs, drain.job_ids = work.jobs, work.job_ids or drain.job_ids
        self._note(diagnosis.of_draining_pod(drain.seen, drain.last_start), now)

    def _weigh(self, drain: _Drain, found: Attribution | None, since_exit: float) -> bool:
        """Whether the evidence is all in. Some workers leave their jobs with the broker, and some hand them on."""
        if found is None or found.sample.holders is None or crashed_lately(drain.seen):
            return True
        lag = found.sample.lag_seconds
        if since_exit < EVIDENCE_SECONDS + lag:
            return False
        handed_on = any(drain.job_ids & holder.job_ids for holder in found.sample.holders)
        if handed_on or drain.seen.pod.name in found.left_behind:
            drain.left_jobs = True
        elif drain.jobs is not None:
            # A worker that is killed has no time to finish, even if the broker has since taken its jobs back.
            drain.left_jobs = bool(drain.jobs and drain.seen.ending and drain.seen.ending.code == KILLED)
        return bool(drain.left_jobs) or since_exit >= EVIDENCE_SECONDS + 2 * lag

    def _conclude(self, drain: _Drain, now: float) -> None:
        seen = drain.seen
        if not (seen.stop and seen.ending) or seen.ending.at < seen.stop.asked_at:
            return  # It was not running when it was told to stop.
        cause = classify(seen, left_jobs=bool(drain.left_jobs))
        seconds = seen.ending.at - seen.stop.asked_at
        self.tally.exits[cause] += 1
        self.tally.drains_within[next(bucket for bucket in DRAIN_SECONDS_BUCKETS if seconds <= bucket)] += 1
        self.tally.drain_seconds += seconds
        if cause == "drained" and seen.revision == self._revision:
            self._drained_well = seen.revision
        self._note(diagnosis.of_exit(seen, cause, left_jobs=drain.left_jobs, last_start=drain.last_start), now)

    def _note(self, news: Finding | None, now: float) -> None:
        if news:
            self._finding = diagnosis.with_news(self._finding, news, self._revision, now)
