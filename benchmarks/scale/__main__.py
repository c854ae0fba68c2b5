"""What many pools cost, against a real API server. Pods are created but do not run.

uv run python -m benchmarks.scale [--pools 1000] [CASE...]
"""

import argparse
import asyncio
import math
import random
import statistics
import tempfile
import time
from collections import deque
from pathlib import Path

from benchmarks.scale.rig import NAMESPACE, Rig, each, open_rig
from hack.cluster import ControlPlane
from workerpool.api.names import POOL_LABEL, Json, Key
from workerpool.cluster.client import DEPLOYMENTS, PODS, POOLS

SETTLE_SECONDS = 20
MEASURE_SECONDS = 40


def is_ready(status: Json) -> bool:
    return any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", ()))


async def versions(rig: Rig) -> set[str]:
    return {item["metadata"]["resourceVersion"] for kind in (POOLS, DEPLOYMENTS) for item in await rig.all(kind)}


async def report(rig: Rig, case: str, baseline: float) -> None:
    await asyncio.sleep(SETTLE_SECONDS)
    before = await versions(rig)
    await asyncio.sleep(2)  # The API server is still collecting the garbage of that list.
    operator, control_plane = await rig.cores(MEASURE_SECONDS)
    written = len(await versions(rig) - before)
    cost = f"operator {operator:.3f} core, {rig.memory()}; control plane +{control_plane - baseline:.3f} core"
    statuses = [pool["status"] for pool in await rig.all(POOLS)]
    ready, running = (
        sum(status["readyReplicas"] for status in statuses),
        sum(status["load"].get("running", 0) for status in statuses),
    )
    print(f"{case} ({ready:,} pods, {running:,} jobs running): {cost}; {written} objects written", flush=True)


async def until_quiet(rig: Rig) -> None:
    before = None
    while before != (before := await versions(rig)):  # noqa: ASYNC110
        await asyncio.sleep(5)


async def bursts(rig: Rig, names: list[str], _: float) -> None:
    async def answer_seconds(name: str) -> float:
        (deployment,) = await rig.all(DEPLOYMENTS, f"{POOL_LABEL}={name}")
        await asyncio.sleep(random.random())
        sent = time.monotonic()
        await send(rig, name, 20)
        while deployment["spec"]["replicas"] < 20:
            await asyncio.sleep(0.02)
            deployment = await rig.client.get(DEPLOYMENTS, Key(NAMESPACE, deployment["metadata"]["name"]))
        seconds = time.monotonic() - sent
        await rig.client.delete(POOLS, Key(NAMESPACE, name))
        await rig.broker.delete(name)
        return seconds

    chosen = names[-40:]
    times = sorted([await answer_seconds(name) for name in chosen])
    p95 = times[math.ceil(0.95 * len(times)) - 1]
    print(f"burst to 20 replicas: median {statistics.median(times):.2f} s, p95 {p95:.2f} s", flush=True)
    await each(rig.add_pool, chosen)


async def send(rig: Rig, name: str, jobs: int) -> None:
    async with rig.broker.pipeline(transaction=False) as pipeline:
        for _ in range(jobs):
            pipeline.xadd(name, {"n": 1})
        await pipeline.execute()


async def work(rig: Rig, name: str, rate: float, job_seconds: int, period: float) -> None:
    """Jobs arrive in waves, and are taken in the names of the pool's pods, as if those ran."""
    chance, held, free, carry = random.Random(name), deque[tuple[float, str, bytes]](), set[str](), 0.0
    phase = chance.random() * period
    for second in range(10**6):
        await asyncio.sleep(1)
        if second % 10 == 0:
            pods = {pod["metadata"]["name"] for pod in await rig.all(PODS, f"{POOL_LABEL}={name}")}
            free = pods - {pod for _, pod, _ in held}
        jobs, carry = divmod(carry + rate * (1 + math.sin(2 * math.pi * (second + phase) / period)), 1)
        await send(rig, name, int(jobs))
        while held and held[0][0] < time.monotonic():
            _, pod, job = held.popleft()
            await rig.broker.xack(name, "workers", job)
            free.add(pod)
        for pod in list(free):
            if not (taken := await rig.broker.xreadgroup("workers", pod, {name: ">"}, count=1)):
                break
            free.remove(pod)
            held.append((time.monotonic() + job_seconds, pod, taken[0][1][0][0]))


async def churn(rig: Rig, names: list[str], baseline: float) -> None:
    busy = names[: len(names) // 10]
    async with rig.pods_turning_ready():
        working = [asyncio.create_task(work(rig, name, rate=0.5, job_seconds=8, period=90)) for name in busy]
        await asyncio.sleep(60)
        await report(rig, f"{len(busy)} of them busy and churning", baseline)
        for task in working:
            task.cancel()
    await each(lambda name: rig.client.delete(POOLS, Key(NAMESPACE, name)), busy)
    await rig.broker.delete(*busy)
    await each(rig.add_pool, busy)


async def big(rig: Rig, _: list[str], baseline: float) -> None:
    await rig.add_pool("big", minReplicas=2000, maxReplicas=2000)
    async with rig.pods_turning_ready():
        await rig.until_pools(lambda status: status.get("readyReplicas") == status.get("desiredReplicas", -1))
    await until_quiet(rig)
    await send(rig, "big", 20_000)
    working = asyncio.create_task(work(rig, "big", rate=60, job_seconds=30, period=600))
    await report(rig, "and one big, busy pool", baseline)
    working.cancel()
    await rig.client.delete(POOLS, Key(NAMESPACE, "big"))
    while await rig.all(PODS, f"{POOL_LABEL}=big"):  # noqa: ASYNC110
        await asyncio.sleep(5)


async def pods(rig: Rig, names: list[str], baseline: float) -> None:
    ten_each = {"spec": {"scaling": {"minReplicas": 10}}}
    async with rig.pods_turning_ready():
        await each(lambda name: rig.client.patch(POOLS, Key(NAMESPACE, name), ten_each), names)
        await rig.until_pools(lambda status: status.get("readyReplicas") == 10)
    await until_quiet(rig)
    await report(rig, "ten pods each", baseline)
    rig.stop_operator()
    started = time.monotonic()
    await rig.start_operator()
    print(f"a new operator has read them all in {time.monotonic() - started:.1f} s", flush=True)
    await report(rig, "after that restart", baseline)


CASES = {case.__name__: case for case in (bursts, churn, big, pods)}


async def measure(cluster: ControlPlane, folder: Path, pools: int, cases: list[str]) -> None:
    names = [f"pool-{number}" for number in range(pools)]
    async with open_rig(cluster, folder) as rig:
        _, baseline = await rig.cores(10)
        await rig.start_operator()
        started = time.monotonic()
        await each(rig.add_pool, names)
        await rig.until_pools(is_ready)
        print(f"{pools:,} pools applied and Ready in {time.monotonic() - started:.0f} s", flush=True)
        await until_quiet(rig)
        print(f"the last write came within {time.monotonic() - started:.0f} s", flush=True)
        await report(rig, "idle", baseline)
        for case in cases:
            await CASES[case](rig, names, baseline)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=1000)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=f"idle, {', '.join(CASES)}")
    options = parser.parse_args()
    with ControlPlane("scale").running() as control_plane, tempfile.TemporaryDirectory() as scratch:
        chosen = [case for case in CASES if case in options.cases]
        asyncio.run(measure(control_plane, Path(scratch), options.pools, chosen))
