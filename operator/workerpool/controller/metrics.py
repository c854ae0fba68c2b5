"""Prometheus metrics, read from the pools at scrape time, so that they vanish with their pool."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from workerpool.controller.drains import DRAIN_SECONDS_BUCKETS
from workerpool.controller.pool import Pool
from workerpool.controller.report import Situation
from workerpool.fleet.exits import CAUSES
from workerpool.sizing.law import Sizing
from workerpool.sizing.sample import Sample

LATENESS_EVERY_SECONDS = 0.23
"""No divisor of a second, so that it falls on every part of the pools' one-second beat."""

_POOL = ("namespace", "pool")

_SITUATION: dict[str, tuple[str, Callable[[Situation], float | None]]] = {
    "desired_replicas": ("The pods that the pool is aiming for.", lambda now: now.target),
    "max_replicas": ("The most pods that the pool may aim for.", lambda now: now.plan.goal.max_replicas),
    "concurrency": ("Job slots in each pod.", lambda now: now.plan.spec.concurrency),
    "target_wait_seconds": ("The spec's targetWait.", lambda now: now.plan.goal.target_wait_seconds),
    "paused": ("1 while spec.paused is set.", lambda now: now.plan.spec.paused),
    "outdated_pods": ("Serving pods of earlier revisions.", lambda now: now.census.serving - now.census.updated),
    "pod_startup_seconds": ("The measured time until a pod is Ready.", lambda now: now.startup_seconds),
}
_SIZING: dict[str, tuple[str, Callable[[Sizing], float | None]]] = {
    "needed_replicas": ("The pods that the load calls for, before any limit.", lambda sizing: sizing.wanted),
    "arrival_rate": ("Jobs arriving each second.", lambda sizing: sizing.load.arrival_rate),
    "service_time_seconds": ("The measured mean time of a job.", lambda sizing: sizing.load.service_seconds),
}
_SAMPLE: dict[str, tuple[str, Callable[[Sample], float | None]]] = {
    "waiting_jobs": ("Jobs that have not started.", lambda sample: sample.waiting),
    "running_jobs": ("Jobs that are running.", lambda sample: sample.running),
    "dead_letters": ("Jobs that the workers gave up on.", lambda sample: sample.dead_letters),
    "oldest_wait_seconds": ("How long the oldest waiting job has waited.", lambda sample: sample.oldest_wait_seconds),
}
_CONDITIONS = {
    "ready": ("1 while the Ready condition is true.", "Ready"),
    "stalled": ("1 while the Stalled condition is true.", "Stalled"),
}


class OperatorMetrics(Collector):
    """Safe to collect from another thread: it only reads values that the loop replaces whole."""

    def __init__(self, pools: Callable[[], Iterable[Pool]], leading: Callable[[], bool]) -> None:
        self._pools = pools
        self._leading = leading
        self._lateness = Histogram(
            "workerpool_loop_lateness_seconds",
            "How late the operator's event loop runs its timers.",
            buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10),
            registry=None,
        )

    async def time_the_loop(self) -> None:
        while True:
            due = time.monotonic() + LATENESS_EVERY_SECONDS
            await asyncio.sleep(LATENESS_EVERY_SECONDS)
            self._lateness.observe(max(0.0, time.monotonic() - due))

    def collect(self) -> Iterator[Metric]:
        pools = list(self._pools())
        yield GaugeMetricFamily("workerpool_leader", "1 while this operator holds its Lease.", self._leading())
        yield from self._lateness.collect()
        yield from _state(pools)
        yield from _load(pools)
        yield from _exits(pools)


def _state(pools: Sequence[Pool]) -> Iterator[Metric]:
    statuses = {pool.key: pool.status for pool in pools}
    for name, (meaning, type) in _CONDITIONS.items():
        found = ((key, status.condition(type)) for key, status in statuses.items() if status.conditions)
        yield _gauge(name, meaning, ((key, each is not None and each.status == "True") for key, each in found))
    situations = {pool.key: pool.situation for pool in pools if pool.situation}
    for name, (meaning, read) in _SITUATION.items():
        yield _gauge(name, meaning, ((key, read(each)) for key, each in situations.items()))
    pods = (((*key, state), pods) for key, each in situations.items() for state, pods in _pods_by_state(each).items())
    yield _gauge("pods", "The pool's pods.", pods, "state")


def _pods_by_state(situation: Situation) -> Mapping[str, int]:
    census = situation.census
    starting = census.serving - census.available
    return {"starting": starting, "available": census.available, "terminating": census.draining}


def _load(pools: Sequence[Pool]) -> Iterator[Metric]:
    """Unknown is not zero: what cannot be read has no series."""
    sourced = [(pool, now) for pool in pools if (now := pool.situation) and now.plan.spec.source]
    sizings = {pool.key: pool.meter.sizing for pool, now in sourced if not now.source_error}
    samples = {key: sizing.sample for key, sizing in sizings.items() if sizing.sample}
    tried = (pool.key for pool, now in sourced if now.source_error or pool.key in samples)
    yield _gauge("source_reachable", "1 if the queue can be read.", ((key, key in samples) for key in tried))
    for name, (meaning, estimate) in _SIZING.items():
        yield _gauge(name, meaning, ((key, estimate(sizings[key])) for key in samples))
    for name, (meaning, measure) in _SAMPLE.items():
        yield _gauge(name, meaning, ((key, measure(sample)) for key, sample in samples.items()))

    started = CounterMetricFamily("workerpool_jobs_started", "Jobs that have started.", labels=_POOL)
    late = CounterMetricFamily("workerpool_jobs_started_late", "Jobs that waited longer than targetWait.", labels=_POOL)
    for pool, _ in sourced:
        sizing = pool.meter.sizing
        started.add_metric(pool.key, sizing.started)
        late.add_metric(pool.key, sizing.started_late)
    yield from (started, late)


def _exits(pools: Sequence[Pool]) -> Iterator[Metric]:
    """Every series starts at zero, or increase() would miss the first exit."""
    exits = CounterMetricFamily("workerpool_worker_exits", "Workers that have exited.", labels=(*_POOL, "cause"))
    drains = HistogramMetricFamily("workerpool_drain_seconds", "From a pod's deletion to its exit.", labels=_POOL)
    bounds = [floatToGoString(bound) for bound in DRAIN_SECONDS_BUCKETS]  # type: ignore[no-untyped-call]
    for pool in pools:
        tally = pool.drains.tally
        for cause in CAUSES:
            exits.add_metric((*pool.key, cause), tally.exits[cause])
        counts = accumulate(tally.drains_within[bound] for bound in DRAIN_SECONDS_BUCKETS)
        drains.add_metric(pool.key, list(zip(bounds, counts, strict=True)), tally.drain_seconds)
    yield from (exits, drains)


def _gauge(name: str, meaning: str, values: Iterable[tuple[Sequence[str], float | None]], *more: str) -> Metric:
    family = GaugeMetricFamily(f"workerpool_{name}", meaning, labels=(*_POOL, *more))
    for labels, value in values:
        if value is not None:
            family.add_metric(labels, value)
    return family
