"""`make demo`: a burst of jobs and a release in the middle of it, on a real local cluster."""

import math
import os
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hack.cluster import cluster
from hack.cluster.base import NAME_VARIABLE
from hack.demo_view import Frame, PodRow, show_live, show_results
from hack.host import SetupError, plain_errors, say
from hack.images import image
from hack.testbed import open_testbed
from hack.testbed.pool import Pool

JOBS = 36
JOB_SECONDS = (14, 26)
MAX_REPLICAS = 12
SURGE_PERCENT = 25
POD_BUDGET = MAX_REPLICAS + math.ceil(MAX_REPLICAS * SURGE_PERCENT / 100)
TARGET_WAIT_SECONDS = 60
SPEC = {
    "scaling": {"maxReplicas": MAX_REPLICAS, "targetWait": f"{TARGET_WAIT_SECONDS}s"},
    "rollout": {"maxSurge": f"{SURGE_PERCENT}%", "minReadySeconds": 2},
    "drain": {"timeout": "2m"},
}

FRAME_SECONDS = 0.5
STEP_TIMEOUT_SECONDS = 300


@dataclass
class Demo:
    pool: Pool
    show: Callable[[Frame], None]
    job_seconds: dict[str, float] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)

    def play(self) -> Frame:
        self.watch("The queue is empty, so the pool has no pods", lambda now: now.settled and not now.pods, linger=3)
        self.send_burst()
        self.watch(
            f"A burst: {JOBS} jobs of {JOB_SECONDS[0]} to {JOB_SECONDS[1]} s each",
            lambda now: now.done > 0 or (now.running > 0 and now.running == len(now.pods)),
            linger=8,
        )
        self.pool.release("2")
        self.watch(
            "Version 2 is released mid-burst: busy pods finish their jobs first",
            lambda now: all(pod.version == "2" for pod in now.pods),
        )
        self.watch("Version 2 works off the rest", lambda now: now.done == JOBS)
        return self.watch("The queue is empty: idle pods leave", lambda now: not now.pods, linger=1, patience=75)

    def send_burst(self) -> None:
        lengths = random.Random(1)
        for _ in range(JOBS):
            seconds = lengths.uniform(*JOB_SECONDS)
            (job,) = self.pool.queue.send(1, seconds)
            self.job_seconds[job] = seconds

    def watch(
        self, step: str, is_over: Callable[[Frame], bool], *, linger: float = 0, patience: float = math.inf
    ) -> Frame:
        """Show the pool until `linger` seconds after the step is over, or for `patience` seconds."""
        begun = time.monotonic()
        end = begun + patience
        while True:
            frame = self.look(step)
            self.show(frame)
            now = time.monotonic()
            if is_over(frame):
                end = min(end, now + linger)
            if now >= end:
                return frame
            assert now < begun + STEP_TIMEOUT_SECONDS, f"the demo is stuck at the step {step!r}"
            time.sleep(FRAME_SECONDS)

    def look(self, step: str) -> Frame:
        # Pods come first, so that the log has the last word of any pod that is gone by then.
        seen, pods = self.pool.pods_seen, self.pool.pods
        log, status = self.pool.queue.log(), self.pool.status
        redis_time, _ = self.pool.queue.broker.client.time()
        progress = {run.pod: (redis_time - run.started) / self.job_seconds[run.job] for run in log.unfinished}
        gone = seen - {pod.name for pod in pods}
        interrupted = sum(run.pod in gone for run in log.unfinished)
        return Frame(
            seconds=time.monotonic() - self.started,
            step=step,
            explanation=status.get("explanation", ""),
            settled=status.get("desiredReplicas") == 0,
            pods=[PodRow(pod.name, pod.version, pod.ready, pod.draining, progress.get(pod.name)) for pod in pods],
            peak_pods=self.pool.peak_pods,
            budget=POD_BUDGET,
            sent=len(self.job_seconds),
            waiting=len(self.job_seconds.keys() - {run.job for run in log.runs}),
            running=len(log.unfinished) - interrupted,
            done=len({run.job for run in log.done}),
            interrupted=interrupted,
        )


def main() -> int:
    with cluster(os.environ.get(NAME_VARIABLE) or "demo").running():
        for name in ("operator", "redis", "examples/worker"):
            image(name)
        say("Installing the chart and Redis")
        try:
            with open_testbed("demo") as bed:
                say("Applying the WorkerPool")
                pool = bed.pool("reports", **SPEC)
                with show_live() as show:
                    last = Demo(pool, show).play()
                log = pool.queue.log()
        except AssertionError as error:
            raise SetupError("\n".join([str(error), *getattr(error, "__notes__", [])])) from None
        show_results(
            last,
            drained=len(log.stopped_while_busy),
            p95_wait=log.wait_percentile(95),
            target_wait=TARGET_WAIT_SECONDS,
        )
    return 1 if last.interrupted or last.peak_pods > POD_BUDGET else 0


if __name__ == "__main__":
    with plain_errors():
        sys.exit(main())
