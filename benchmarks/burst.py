"""How long after a burst that needs 20 pods the Deployment's replica count is 20.

uv run python -m hack.cluster run -- python -m benchmarks.burst
"""

import random
import statistics
import time

from hack.testbed import Bed, open_testbed
from hack.testbed.pool import worker_template

PODS = 20
RUNS = 10


def answer_seconds(bed: Bed, name: str, start: int) -> float:
    queue = bed.queue(name)
    # The pods stay unscheduled, or one run's start-ups would load the machine during the next.
    template = worker_template(queue)
    template["spec"]["schedulerName"] = "none"
    scaling = {"minReplicas": start, "maxReplicas": 50, "targetWait": "30s"}
    pool = bed.pool(name, queue, scaling=scaling, template=template)
    pool.wait_for_condition("SourceReachable")
    (deployment,) = pool.deployments()
    time.sleep(1 + random.random())  # Anywhere between two of the operator's readings.
    sent = time.monotonic()
    queue.send(PODS)
    while deployment.replicas < PODS:
        time.sleep(0.02)
        deployment.reload()
    seconds = time.monotonic() - sent
    bed.remove_pools()
    return seconds


if __name__ == "__main__":
    with open_testbed("burst") as bed:
        for start in (0, 1):
            times = [answer_seconds(bed, f"from-{start}-run-{run}", start) for run in range(RUNS)]
            print(f"from {start} to {PODS} pods: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")
