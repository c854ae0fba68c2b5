"""What a broker shows of a pool's Celery tasks, and how that adds up with what the workers say."""

from dataclasses import dataclass, replace
from typing import Protocol

from workerpool.api.sources.celery import Celery
from workerpool.sizing.sample import Sample
from workerpool.sources.celery.heartbeats import Roster
from workerpool.sources.celery.workers import Activity


@dataclass(frozen=True, slots=True)
class Backlog:
    queued: Sample
    """As if there were no workers: `waiting` is the tasks that none has fetched."""
    reserved: int = 0
    """Tasks that are due, and that a worker has fetched and not acknowledged."""
    long_reserved: int = 0
    """Those of `reserved` that any idle worker would have started by now."""
    perhaps_due: int = 0
    """More fetched tasks, which may be waiting for an ETA."""
    needs_a_worker: bool = False
    """Without one, tasks with an ETA would go back to the queue and look like work."""


class Transport(Protocol):
    roster: Roster

    async def listening_since(self) -> float:
        """The monotonic time since which no heartbeat has been missed."""

    async def backlog(self) -> Backlog: ...


def sample_of(backlog: Backlog, activity: Activity | None, newly_running: int, spec: Celery) -> Sample:
    """`newly_running` tasks have started so lately that the broker may still show them as waiting."""
    queued = backlog.queued
    if activity is None:
        waiting = max(queued.waiting + backlog.reserved + backlog.perhaps_due, int(backlog.needs_a_worker))
        return replace(queued, waiting=waiting, prefetched=waiting - queued.waiting)

    # Only a worker with no free slot leaves a task waiting that is due, and it fetches only so many.
    most_prefetched = spec.prefetch_multiplier * activity.running
    orphaned = 0 if activity.running else backlog.long_reserved
    fetched = max(backlog.reserved - orphaned, min(backlog.reserved + backlog.perhaps_due, most_prefetched))
    counted_twice = activity.running if spec.acks_late else newly_running
    least = int(backlog.needs_a_worker and not activity.running)
    waiting = max(least, queued.waiting + fetched - counted_twice)
    return replace(
        queued,
        waiting=waiting,
        prefetched=max(0, waiting - queued.waiting),
        running=activity.running,
        finished=activity.finished,
        holders=activity.holders,
        lists_idle=True,
        orphaned=orphaned,
        lag_seconds=max(queued.lag_seconds, activity.lag_seconds + 1),
    )
