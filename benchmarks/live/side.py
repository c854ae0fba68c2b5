"""One of the two fleets, and what it was seen to do."""

import math
import statistics
from dataclasses import dataclass, field

from hack.testbed.jobs import JobLog, Run
from hack.testbed.pool import Pool


@dataclass
class Life:
    created_at: float
    seen_at: float
    ready_at: float | None = None


@dataclass
class Side:
    title: str
    pool: Pool
    lives: dict[str, Life] = field(default_factory=dict)

    def look(self, now: float) -> None:
        for pod in self.pool.pods:
            life = self.lives.setdefault(pod.name, Life(now, now))
            life.seen_at = now
            if pod.ready and life.ready_at is None:
                life.ready_at = now

    def is_done(self, jobs: int) -> bool:
        """Every job has started, and has either ended or lost its pod."""
        log, pods = self.pool.queue.log(), {pod.name for pod in self.pool.pods}
        return len({run.job for run in log.runs}) == jobs and not any(run.pod in pods for run in log.unfinished)

    def started_after(self, began_at: float) -> list[Life]:
        return [life for life in self.lives.values() if life.created_at > began_at]

    def startup_seconds(self, began_at: float) -> float:
        return statistics.mean(
            life.ready_at - life.created_at for life in self.started_after(began_at) if life.ready_at
        )

    def pod_seconds(self, began_at: float, log: JobLog) -> float:
        """As the simulator bills: the fleet is released when the last job starts, and finishes what it holds."""
        released_at = max(run.started for run in first_runs(log))
        total = 0.0
        for name, life in self.lives.items():
            needed_until = max([released_at, *(run.ended or math.inf for run in log.runs if run.pod == name)])
            total += max(0.0, min(life.seen_at, needed_until) - max(life.created_at, began_at))
        return total


def first_runs(log: JobLog) -> list[Run]:
    """An interrupted job may be run again."""
    return list({run.job: run for run in reversed(log.runs)}.values())
