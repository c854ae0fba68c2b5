"""Prometheus metrics, read from the pools at scrape time, so that they vanish with their pool."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from workerpool.controller.pool import Pool
from workerpool.controller.report import Situation
from workerpool.sizing.sample import Sample

_GAUGES: dict[str, tuple[str, Callable[[Situation], float | None]]] = {
    "arrival_rate": ("Jobs arriving each second.", lambda pool: pool.sizing.load.arrival_rate),
    "service_time_seconds": ("The measured mean time of a job.", lambda pool: pool.sizing.load.service_seconds),
    "desired_replicas": ("The pods that the pool is aiming for.", lambda pool: pool.target),
    "source_reachable": ("1 if the queue can be read.", lambda pool: pool.source_error is None),
}
_QUEUE_GAUGES: dict[str, tuple[str, Callable[[Sample], float | None]]] = {
    "waiting_jobs": ("Jobs that have not started.", lambda sample: sample.waiting),
    "running_jobs": ("Jobs that are running.", lambda sample: sample.running),
    "oldest_wait_seconds": ("How long the oldest waiting job has waited.", lambda sample: sample.oldest_wait_seconds),
}


class PoolMetrics(Collector):
    def __init__(self, pools: Callable[[], Iterable[Pool]]) -> None:
        self._pools = pools

    def collect(self) -> Iterator[GaugeMetricFamily]:
        situations = {pool.key: pool.situation for pool in self._pools() if pool.situation}
        samples = {
            key: each.sizing.sample for key, each in situations.items() if each.sizing.sample and not each.source_error
        }
        for name, (meaning, read) in _GAUGES.items():
            yield _gauge(name, meaning, ((key, read(each)) for key, each in situations.items()))
        for name, (meaning, measure) in _QUEUE_GAUGES.items():
            yield _gauge(name, meaning, ((key, measure(sample)) for key, sample in samples.items()))


def _gauge(name: str, meaning: str, values: Iterable[tuple[tuple[str, str], float | None]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"workerpool_{name}", meaning, labels=("namespace", "pool"))
    for labels, value in values:
        if value is not None:
            family.add_metric(labels, value)
    return family
