"""The model: one FIFO queue, and pods that take time to start and finish what they hold before they exit."""

import math
import random
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import heappop, heappush, heapreplace

from workerpool.simulation.trace import SimulationError, Trace

STARTUP_SPREAD = 0.2
MOST_SLOTS = 1_000_000
SERVICE_TIME_WEIGHT = 0.02


@dataclass(slots=True, eq=False)
class Worker:
    """A pod."""

    name: str
    created_at: float
    ready_at: float
    last_jobs: dict[int, int] = field(default_factory=dict)
    """The latest job of each slot that has had one."""
    exits_at: float = math.inf
    """Known from the moment that it is told to stop."""


class World:
    def __init__(self, trace: Trace, concurrency: int, startup_seconds: float, seed: int = 0) -> None:
        self.trace = trace
        self.concurrency = concurrency
        self.startup_seconds = startup_seconds
        self.now = 0.0
        self.arrived = 0
        self.starts = array("d")
        """When each job started. The queue is FIFO, so these are the trace's first jobs."""
        self.recent_service_seconds: float | None = None
        self.serving: list[Worker] = []
        self.stopped: list[Worker] = []
        self._draining: list[Worker] = []
        self._slots: list[tuple[float, int, Worker]] = []
        """A heap of (free from, slot number, pod), so the top is the slot that has been free longest."""
        self._running: list[tuple[float, float]] = []
        """A heap of (ends at, service time)."""
        self._ends = array("d")
        """When each finished job ended, in order."""
        self._random = random.Random(seed)

    @property
    def waiting(self) -> int:
        return self.arrived - len(self.starts)

    @property
    def running(self) -> int:
        return len(self._running)

    @property
    def oldest_wait_seconds(self) -> float:
        return self.now - self.trace.arrivals[len(self.starts)] if self.waiting else 0.0

    @property
    def all_started(self) -> bool:
        return len(self.starts) == len(self.trace)

    def present(self, seconds_ago: float = 0.0) -> int:
        """Jobs waiting or running."""
        then = self.now - seconds_ago
        return bisect_right(self.trace.arrivals, then) - bisect_right(self._ends, then)

    def draining(self) -> list[Worker]:
        self._draining = [worker for worker in self._draining if worker.exits_at > self.now]
        return self._draining

    def held_since(self, worker: Worker) -> list[float]:
        """When each of the jobs that it is running began."""
        starts, services, now = self.starts, self.trace.services, self.now
        return [starts[job] for job in worker.last_jobs.values() if starts[job] + services[job] > now]

    def advance(self, until: float) -> None:
        arrivals, services = self.trace.arrivals, self.trace.services
        slots, running, starts = self._slots, self._running, self.starts
        self.now = until
        self.arrived = arrived = bisect_right(arrivals, until, self.arrived)
        job = len(starts)
        while job < arrived and slots and slots[0][0] <= until:
            start, slot, worker = slots[0]
            if worker.exits_at != math.inf:
                heappop(slots)
                continue
            if start < arrivals[job]:
                start = arrivals[job]
            end = start + services[job]
            heapreplace(slots, (end, slot, worker))
            worker.last_jobs[slot] = job
            starts.append(start)
            heappush(running, (end, services[job]))
            job += 1
        mean = self.recent_service_seconds
        while running and running[0][0] <= until:
            end, seconds = heappop(running)
            self._ends.append(end)
            mean = seconds if mean is None else mean + SERVICE_TIME_WEIGHT * (seconds - mean)
        self.recent_service_seconds = mean

    def start_pods(self, count: int, *, ready: bool = False) -> None:
        if (len(self.serving) + count) * self.concurrency > MOST_SLOTS:
            raise SimulationError(f"the fleet would have over {MOST_SLOTS:,} job slots, which is too many to simulate")
        for _ in range(count):
            startup = 0 if ready else self.startup_seconds * (1 + STARTUP_SPREAD * self._random.uniform(-1, 1))
            number = len(self.serving) + len(self.stopped)
            worker = Worker(f"pod-{number}", self.now, self.now + startup)
            self.serving.append(worker)
            for slot in range(number * self.concurrency, (number + 1) * self.concurrency):
                heappush(self._slots, (worker.ready_at, slot, worker))

    def stop_pods(self, workers: Iterable[Worker], at: float | None = None) -> None:
        starts, services = self.starts, self.trace.services
        for worker in workers:
            ends = (starts[job] + services[job] for job in worker.last_jobs.values())
            worker.exits_at = max([self.now if at is None else at, worker.created_at, *ends])
            self.stopped.append(worker)
            self._draining.append(worker)
        self.serving = [worker for worker in self.serving if worker.exits_at == math.inf]

    def scale(self, replicas: int, deletion_costs: dict[str, int] | None = None) -> None:
        """As a ReplicaSet does it: pods that are not Ready go first, then the cheapest, then the youngest."""
        if replicas >= len(self.serving):
            self.start_pods(replicas - len(self.serving))
            return
        costs = deletion_costs or {}
        ranked = sorted(self.serving, key=lambda pod: (pod.ready_at <= self.now, costs.get(pod.name, 0), -pod.ready_at))
        self.stop_pods(ranked[: len(ranked) - replicas])
