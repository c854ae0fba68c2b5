"""A stream of jobs for the example worker, and the workers' own log of what became of them."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from examples.worker import load
from hack.testbed.broker import Broker

GROUP = "workers"
UNTIL_FINISHED = 3600
"""The length of a job that runs until `Queue.finish`, so that a test need not race against the clock."""


def _seconds(entry_id: str) -> float:
    return int(entry_id.partition("-")[0]) / 1000


@dataclass
class Run:
    """One attempt at a job. Times are Unix seconds on Redis's clock."""

    job: str
    pod: str
    version: str
    started: float
    ended: float | None = None

    @property
    def wait(self) -> float:
        return self.started - _seconds(self.job)


@dataclass(frozen=True)
class JobLog:
    runs: list[Run]
    sigterms: dict[str, float]
    """When each pod was told to stop."""

    @property
    def done(self) -> list[Run]:
        return [run for run in self.runs if run.ended is not None]

    @property
    def unfinished(self) -> list[Run]:
        """Still running or, once the queue is empty or their pods are gone, interrupted."""
        return [run for run in self.runs if run.ended is None]

    @property
    def stopped_while_busy(self) -> set[str]:
        """The pods that held a job when SIGTERM came."""
        return {run.pod for run in self.runs if run.started < self.sigterms.get(run.pod, 0) < (run.ended or math.inf)}

    @property
    def most_at_once(self) -> int:
        return max(
            (sum(other.started <= run.started < (other.ended or math.inf) for other in self.runs) for run in self.runs),
            default=0,
        )

    def wait_percentile(self, percent: float) -> float:
        waits = sorted(run.wait for run in self.runs)
        return waits[math.ceil(len(waits) * percent / 100) - 1]


@dataclass(frozen=True)
class Queue:
    broker: Broker
    stream: str

    def create(self) -> None:
        self.broker.client.xgroup_create(self.stream, GROUP, id="0", mkstream=True)

    def send(self, jobs: int, seconds: float = UNTIL_FINISHED) -> list[str]:
        return load.burst(self.broker.client, self.stream, jobs=jobs, seconds=seconds)

    @contextmanager
    def steady(self, *, rate: float, seconds: float, poisson: bool = False) -> Iterator[None]:
        stop = threading.Event()
        options = {"rate": rate, "seconds": seconds, "poisson": poisson, "stop": stop}
        sender = threading.Thread(target=load.steady, args=(self.broker.client, self.stream), kwargs=options)
        sender.start()
        try:
            yield
        finally:
            stop.set()
            sender.join()

    def finish(self, jobs: Iterable[str]) -> None:
        """Let these jobs end now, or as soon as they start."""
        pipeline = self.broker.client.pipeline()
        for job in jobs:
            pipeline.rpush(f"{self.stream}:finish:{job}", "now")
        pipeline.execute()

    def finish_all(self) -> None:
        self.finish(job for job, _ in self.broker.client.xrange(self.stream))

    def log(self) -> JobLog:
        runs: dict[tuple[str, str], Run] = {}
        every_run, sigterms = [], {}
        for entry_id, entry in self.broker.client.xrange(f"{self.stream}:log"):
            at, job, pod = _seconds(entry_id), entry["job"], entry["pod"]
            match entry["event"]:
                case "start":
                    runs[job, pod] = Run(job, pod, entry["version"], started=at)
                    every_run.append(runs[job, pod])
                case "end":
                    runs[job, pod].ended = at
                case "sigterm":
                    sigterms.setdefault(pod, at)
        return JobLog(every_run, sigterms)
