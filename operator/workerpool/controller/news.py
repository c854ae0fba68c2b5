"""Pure: what changed between two statuses, how soon that should be written, and what deserves an Event."""

from collections.abc import Iterator

from workerpool.api.status import Condition, Status
from workerpool.api.units import count, format_time
from workerpool.cluster.events import Event

COUNTS_EVERY_SECONDS = 2
LOAD_EVERY_SECONDS = 15


def stamp(status: Status, previous: Status, now: float) -> Status:
    def stamped(condition: Condition) -> Condition:
        before = previous.condition(condition.type)
        since = before.last_transition_time if before and before.status == condition.status else format_time(now)
        return condition.model_copy(
            update={"last_transition_time": since, "observed_generation": status.observed_generation}
        )

    return status.model_copy(update={"conditions": tuple(map(stamped, status.conditions))})


def seconds_between_writes(status: Status, previous: Status) -> float:
    """Every status write is an event for each watcher of the pool, so only news is written at once."""
    if _headline(status) != _headline(previous):
        return 0
    if _counts(status) != _counts(previous):
        return COUNTS_EVERY_SECONDS
    return LOAD_EVERY_SECONDS


def _headline(status: Status) -> object:
    conditions = [(each.type, each.status, each.reason) for each in status.conditions if each.type != "ScalingLimited"]
    # A restarted operator resumes from these.
    drained_to = status.original and status.original.drained_to
    resumed = (status.current_revision, status.update_revision, status.update_takes_no_jobs, drained_to)
    return status.observed_generation, conditions, resumed


def _counts(status: Status) -> object:
    busy = status.load and bool(status.load.waiting or status.load.running)
    pods = (status.replicas, status.ready_replicas, status.updated_replicas, status.terminating_replicas)
    return status.desired_replicas, pods, busy, [(each.reason, each.message) for each in status.conditions]


def events(status: Status, previous: Status) -> Iterator[Event]:
    def became(type: str, state: str) -> Condition | None:
        now, before = status.condition(type), previous.condition(type)
        changed = now and now.status == state and (not before or (before.status, before.reason) != (state, now.reason))
        return now if changed else None

    ready = status.condition("Ready")
    paused = ready is not None and ready.reason == "Paused"
    if previous.update_revision not in (None, status.update_revision) and not paused:
        yield Event(
            "RolloutStarted", f"rolling out revision {status.update_revision}, after {previous.update_revision}"
        )
    if _unfinished(previous) and not _unfinished(status) and not paused:
        yield Event("RolloutComplete", f"revision {status.update_revision} is rolled out")
    if stalled := became("Stalled", "True"):
        yield Event(stalled.reason, stalled.message, warning=True)
    if blind := became("SourceReachable", "False"):
        yield Event("SourceUnreachable", f"{blind.message}. The size holds until the queue can be read", warning=True)
    if became("SourceReachable", "True") and previous.condition("SourceReachable"):
        yield Event("SourceRecovered", "the queue can be read again")
    if unhealthy := became("DrainHealthy", "False"):
        yield Event(unhealthy.reason, unhealthy.message, warning=True)
    if (
        previous.original
        and previous.original.replicas is not None
        and status.original
        and status.original.replicas is None
    ):
        yield Event(
            "OriginalGone", "the Deployment that templateFrom names is gone; its last template is kept", warning=True
        )
    if limit := became("ScalingLimited", "True"):
        yield Event(limit.reason, limit.message, warning=limit.reason not in ("Paused", "FixedReplicas"))
    before, after = previous.desired_replicas or 0, status.desired_replicas or 0
    if before != after and not paused:
        reason = "ScaledUp" if after > before else "ScaledDown"
        yield Event(reason, f"from {before} to {count(after, 'pod')}: {status.explanation}")


def _unfinished(status: Status) -> bool:
    return bool(status.condition("Reconciling") or status.condition("Stalled"))
