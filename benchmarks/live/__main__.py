"""Replay one trace twice at once: under a WorkerPool, and under the real HPA controller on KEDA's formula.

uv run python -m hack.cluster run -- python -m benchmarks.live
"""

import argparse
import random
import time
from bisect import bisect_right
from pathlib import Path

from benchmarks.live.side import Side, first_runs
from hack.host import plain_errors, say
from hack.testbed import Bed, open_testbed
from hack.testbed.cluster import Manifest
from hack.testbed.external_metrics import autoscaler, external_metrics
from hack.testbed.jobs import Queue
from hack.testbed.pods import POOL_LABEL
from hack.testbed.pool import worker_template
from hack.testbed.waiting import wait_until
from workerpool.api.spec import Spec
from workerpool.simulation import shapes
from workerpool.simulation.keda import Keda
from workerpool.simulation.pool import Pool
from workerpool.simulation.reader import read_trace
from workerpool.simulation.replay import Outcome, percentile, replay
from workerpool.simulation.scenario import Scenario
from workerpool.simulation.trace import Trace, trace_of

CONCURRENCY = 2
MAX_REPLICAS = 10
TARGET_WAIT_SECONDS = 30
WARM_UP_SECONDS = 8
LOOK_EVERY_SECONDS = 0.1


def burst_then_steady(seconds: float) -> Trace:
    """The burst comes first, so that the HPA's five-minute window ends, and it scales down, within the run."""
    chance = random.Random(1)
    arrivals = shapes.poisson(lambda time: 1.0 if time < 20 else 0.2, seconds, chance)
    return trace_of(arrivals, shapes.lognormal(len(arrivals), 25, chance))


def shortened(trace: Trace, seconds: float) -> Trace:
    jobs = bisect_right(trace.arrivals, seconds)
    return trace_of(trace.arrivals[:jobs], trace.services[:jobs])


def slow_starting_workers(queue: Queue) -> Manifest:
    template = worker_template(queue, concurrency=CONCURRENCY)
    image = template["spec"]["containers"][0]["image"]
    sleep = ["python", "-c", f"import time; time.sleep({WARM_UP_SECONDS})"]
    template["spec"]["initContainers"] = [{"name": "warm-up", "image": image, "command": sleep}]
    return template


def start_pool(bed: Bed, trace: Trace) -> Side:
    queue = bed.queue("pool")
    pool = bed.pool(
        "pool",
        queue,
        concurrency=CONCURRENCY,
        scaling={"minReplicas": 1, "maxReplicas": MAX_REPLICAS, "targetWait": f"{TARGET_WAIT_SECONDS}s"},
        drain={"timeout": f"{int(max(trace.services)) + 1}s"},
        template=slow_starting_workers(queue),
    )
    return Side("WorkerPool", pool)


def start_baseline(bed: Bed) -> Side:
    """A plain Deployment, with the default grace period. Its label is only there for the testbed's pod watch."""
    queue, labels = bed.queue("hpa"), {POOL_LABEL: "hpa"}
    template = slow_starting_workers(queue) | {"metadata": {"labels": labels}}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "hpa"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }
    bed.cluster.apply(deployment, autoscaler(deployment, queue, jobs_per_pod=CONCURRENCY, max_replicas=MAX_REPLICAS))
    return Side("HPA on KEDA's formula", bed.track("hpa", queue))


def play(trace: Trace, sides: list[Side]) -> float:
    """Send every job to both sides, and watch them until they are done. Returns when the first was sent."""

    def look() -> None:
        time.sleep(LOOK_EVERY_SECONDS)
        for side in sides:
            side.look(time.time())

    look()
    began_at = time.time()
    for arrival, service in zip(trace.arrivals, trace.services, strict=True):
        while time.time() < began_at + arrival:
            look()
        for side in sides:
            side.pool.queue.send(1, seconds=service)

    def done() -> bool:
        look()
        return all(side.is_done(len(trace)) for side in sides)

    wait_until(done, "both sides have run every job", timeout=600 + max(trace.services))
    return began_at


def report(side: Side, began_at: float, predicted: Outcome) -> None:
    log = side.pool.queue.log()
    waits = sorted(run.wait for run in first_runs(log))
    rows = {
        "pod-seconds": (side.pod_seconds(began_at, log), predicted.pod_seconds),
        "jobs in time, %": (100 * bisect_right(waits, TARGET_WAIT_SECONDS) / len(waits), 100 * predicted.within_target),
        "p95 wait, s": (percentile(waits, 0.95), predicted.p95_wait_seconds),
        "longest wait, s": (waits[-1], predicted.longest_wait_seconds),
        "pod starts": (len(side.started_after(began_at)), predicted.pod_starts),
        "peak pods": (side.pool.peak_pods, predicted.peak_pods),
        "interrupted jobs": (len(log.unfinished), 0),
    }
    print(f"\n{side.title}: pods took {side.startup_seconds(began_at):.1f} s to start")
    print(f"{'':18}{'live':>9}{'simulated':>11}{'off by':>9}")
    for name, (live, simulated) in rows.items():
        error = f"{simulated / live - 1:+.0%}" if live else ""
        print(f"{name:18}{live:9.1f}{simulated:11.1f}{error:>9}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("--seconds", type=float, default=420, help="how much of the trace to replay (420)")
    parser.add_argument("--trace", type=Path, help="a trace of your own, in place of a burst and then steady load")
    options = parser.parse_args()
    trace = read_trace(options.trace).trace if options.trace else burst_then_steady(options.seconds)
    trace = shortened(trace, options.seconds)

    with open_testbed("live") as bed, external_metrics(bed.cluster, bed.broker):
        sides = [start_pool(bed, trace), start_baseline(bed)]
        for side in sides:
            side.pool.wait_for_pods(1)
        spec = Spec.model_validate(sides[0].pool.get().obj["spec"])
        say(f"Replaying {len(trace)} jobs over {trace.arrivals[-1]:.0f} s")
        began_at = play(trace, sides)
        for side, scaler in zip(sides, (Pool, Keda), strict=True):
            scenario = Scenario(trace, spec, side.startup_seconds(began_at), first_pods=1)
            report(side, began_at, replay(scenario, scaler(scenario)))
        print(f"\nThe work alone is {scenario.least_pod_seconds:.0f} pod-seconds.")


if __name__ == "__main__":
    with plain_errors():
        main()
