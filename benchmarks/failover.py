"""How long after the leader is stopped, or killed, a standby writes a pool's status.

uv run python -m hack.cluster run -- python -m benchmarks.failover
"""

import random
import signal
import statistics
import time
from contextlib import ExitStack

from hack.testbed import open_namespace
from hack.testbed.cluster import Cluster
from hack.testbed.installation import Installation
from hack.testbed.local import LocalOperator, local_operator
from hack.testbed.pool import WorkerPool
from hack.testbed.waiting import wait_until

RUNS = 5
TEMPLATE = {"spec": {"containers": [{"name": "worker", "image": "localhost/unused:1"}]}}


def takeover_seconds(cluster: Cluster, leader: LocalOperator, standby: LocalOperator, stop: signal.Signals) -> float:
    standby.wait_until_standing_by()
    time.sleep(2 * random.random())  # Anywhere between two renewals.
    pool = cluster.objects(WorkerPool).get_by_name("idle")
    stopped = time.monotonic()
    leader.process.send_signal(stop)
    while not standby.proxy.writes:  # Keep giving it something to answer.
        pool.patch({"spec": {"concurrency": pool.obj["spec"]["concurrency"] + 1}})
        time.sleep(0.1)
    assert all(write.at < standby.proxy.writes[0].at for write in leader.proxy.writes), "there were two writers"
    return standby.proxy.writes[0].at - stopped


if __name__ == "__main__":
    with open_namespace("failover") as cluster, ExitStack() as operators:
        Installation(cluster).install(replicas=0)
        spec = {"replicas": 0, "scaling": {"maxReplicas": 1}, "drain": {"timeout": "1m"}, "template": TEMPLATE}
        cluster.create(WorkerPool, "idle", spec=spec)
        leader = operators.enter_context(local_operator(cluster))
        wait_until(lambda: leader.proxy.writes, "the first operator leads")
        for stop in (signal.SIGTERM, signal.SIGKILL):
            times = []
            for _ in range(RUNS):
                standby = operators.enter_context(local_operator(cluster))
                times.append(takeover_seconds(cluster, leader, standby, stop))
                leader = standby
            print(f"after {stop.name}: median {statistics.median(times):.1f} s, worst {max(times):.1f} s", flush=True)
