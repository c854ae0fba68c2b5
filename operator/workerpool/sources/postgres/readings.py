"""From the statement's JSON to a sample. Tables keep no counter, so finished jobs are counted here."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from workerpool.sizing.sample import Holder, Sample

Reading = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Tally:
    """Two counts of finished jobs, each of which can only fall short. The greater is the nearer."""

    stamped: int = 0
    """Rows with a recent finishing time. It misses jobs that are deleted, or put back to be retried."""
    vanished: int = 0
    """Jobs that were seen running and no longer are. It misses those that come and go between two readings."""
    stamped_in_second: dict[float, int] = field(default_factory=dict)
    running: dict[str, str | None] = field(default_factory=dict)
    """Each job's worker. procrastinate deletes the row of a worker that is still draining, so the last name stands."""
    redelivery_seconds: float | None = None
    """Only running jobs show it, so the last one seen stands."""


def tally(before: Tally | None, reading: Reading) -> Tally:
    stamped_in_second = dict(reading.get("finished", ()))
    before = before or Tally(stamped_in_second=stamped_in_second)
    running = {job: worker or before.running.get(job) for job, worker, *_ in reading.get("held") or ()}
    stamped = sum(max(0, jobs - before.stamped_in_second.get(at, 0)) for at, jobs in stamped_in_second.items())
    all_listed = len(reading.get("held") or ()) >= reading.get("running", 0)
    return Tally(
        stamped=before.stamped + stamped,
        vanished=before.vanished + (len(before.running.keys() - running.keys()) if all_listed else 0),
        stamped_in_second=stamped_in_second,
        running=running,
        redelivery_seconds=reading["redelivery"] or before.redelivery_seconds,
    )


def sample_of(reading: Reading, counted: Tally, lag_seconds: float) -> Sample:
    waiting, oldest_wait = reading["waiting"]
    held = reading.get("held") or ()
    live = [(job, counted.running[job], age) for job, _, age, abandoned in held if not abandoned]
    orphaned = len(held) - len(live)
    running = reading["running"] - orphaned if "running" in reading else None
    holders = _holders(live)
    return Sample(
        waiting=waiting,
        running=running,
        orphaned=orphaned,
        oldest_wait_seconds=(oldest_wait and max(0.0, oldest_wait)) if waiting else 0.0,
        dead_letters=reading.get("dead"),
        finished=max(counted.stamped, counted.vanished) if "running" in reading or "finished" in reading else None,
        holders=None if running is None else holders,
        # While some job has no named worker, any pod could be the one that holds it.
        lists_idle=sum(holder.jobs for holder in holders if holder.name) < (running or 0),
        due_in_seconds=tuple(reading.get("due", ())),
        paused=reading["paused"],
        redelivery_seconds=counted.redelivery_seconds,
        lag_seconds=lag_seconds,
    )


def _holders(jobs: list[tuple[str, str | None, float | None]]) -> tuple[Holder, ...]:
    ages: defaultdict[str, dict[str, float | None]] = defaultdict(dict)
    nameless = []
    for job, worker, age in jobs:
        if worker:
            ages[worker][job] = age
        else:  # Each stands alone, so that its age can show that it was abandoned.
            nameless.append(Holder("", 1, age, age))
    return (*(_holder(worker, held) for worker, held in ages.items()), *nameless)


def _holder(worker: str, age_of: dict[str, float | None]) -> Holder:
    ages = [max(0.0, age) for age in age_of.values() if age is not None]
    # A failed job may be retried at once by another worker, in the same row. That is no interruption.
    attempts = frozenset(f"{job} {worker}" for job in age_of)
    return Holder(worker, len(age_of), max(ages, default=None), min(ages, default=None), attempts)
