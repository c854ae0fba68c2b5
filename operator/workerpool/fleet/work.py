"""Which pod holds which jobs: the broker's names for workers, matched to pods."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Work
from workerpool.sizing.sample import Holder, Sample

IDLE = Work(jobs=0)


@dataclass(frozen=True, slots=True)
class Attribution:
    sample: Sample
    """With prefetched jobs counted as waiting, and the jobs of dead workers as orphaned."""
    work: Mapping[str, Work]
    left_behind: frozenset[str] = frozenset()
    """Pods that are gone, though the broker still has jobs in their name."""
    names_every_worker: bool = False
    """Every running job was traced to a pod."""


def attribute(
    sample: Sample,
    pods: Collection[SeenPod],
    departed: Container[str],
    *,
    concurrency: int,
    drain_timeout_seconds: float,
    now: float,
) -> Attribution:
    if not sample.holders:
        nothing_runs = sample.running == 0 and not sample.lists_idle
        return Attribution(
            sample, {seen.pod.name: IDLE for seen in pods} if nothing_runs else {}, names_every_worker=nothing_runs
        )

    pod_named = {alias: seen.pod.name for seen in pods for alias in (seen.pod.name, seen.ip) if alias}
    # A job taken before any of our pods existed, and held for longer than the longest job, has no live worker.
    abandoned_after = max([drain_timeout_seconds, *(now - seen.created_at for seen in pods)])
    held: defaultdict[str, list[Holder]] = defaultdict(list)
    left_behind = set()
    orphaned = unmatched = 0
    for holder in sample.holders:
        words = words_in(holder.name)
        if pod := next((pod_named[word] for word in words if word in pod_named), None):
            held[pod].append(holder)
        elif holder.jobs and (gone := next((word for word in words if word in departed), None)):
            left_behind.add(gone)
            orphaned += holder.jobs
        elif (holder.newest_job_seconds or 0) > abandoned_after:
            orphaned += holder.jobs
        else:
            unmatched += holder.jobs

    work = {pod: _total(holders) for pod, holders in held.items()}
    # Where workers go by their pods' names, a pod that is not named holds nothing.
    if (held or not unmatched) and not sample.lists_idle:
        work = {seen.pod.name: IDLE for seen in pods} | work
    if sample.running is None:
        return Attribution(sample, work, frozenset(left_behind))
    prefetched = sum(max(0, each.jobs - concurrency) for each in work.values())
    running = max(0, sample.running - prefetched - orphaned)
    sample = replace(
        sample,
        waiting=sample.waiting + prefetched,
        prefetched=sample.prefetched + prefetched,
        running=running,
        orphaned=sample.orphaned + orphaned,
    )
    return Attribution(sample, work, frozenset(left_behind), names_every_worker=not unmatched)


def _total(holders: list[Holder]) -> Work:
    oldest = [holder.oldest_job_seconds for holder in holders if holder.oldest_job_seconds is not None]
    newest = [holder.newest_job_seconds for holder in holders if holder.newest_job_seconds is not None]
    ids = frozenset().union(*(holder.job_ids for holder in holders))
    return Work(sum(holder.jobs for holder in holders), max(oldest, default=None), min(newest, default=None), ids)


@lru_cache(maxsize=4096)
def words_in(name: str) -> tuple[str, ...]:
    """Each run of whole words that could be a pod's name or address: "celery@w-1:7" holds "w-1", but not "w-10"."""
    return (name, *_runs(name[:200]))


def _runs(name: str) -> Iterator[str]:
    for token in re.findall(r"[a-z0-9][a-z0-9.-]*", name):
        words = [match.span() for match in re.finditer(r"[a-z0-9]+", token)][:24]
        for first, (start, _) in enumerate(words):
            yield from (token[start:end] for _, end in words[first + 1 :])
