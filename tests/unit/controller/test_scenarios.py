"""What goes wrong with queue autoscalers, put to one pool's whole loop."""

import random

import pytest

from tests.unit.controller.test_pool import BLIND, world  # noqa: F401
from workerpool.api.units import format_time
from workerpool.cluster.client import DEPLOYMENTS, PODS
from workerpool.sizing.sample import Holder, Sample


@pytest.fixture
def cluster(world):  # noqa: F811
    """It notes the name of each pod and Deployment that is patched."""
    world.patched, patch = {PODS: [], DEPLOYMENTS: []}, world.patch

    async def noted(resource, key, *rest):
        world.patched.get(resource, []).append(key.name)
        return await patch(resource, key, *rest)

    world.patch = noted
    return world


def busy(pods, arrived=0, seconds=5):
    holders = tuple(Holder(f"a-{number}", 1, seconds, seconds) for number in pods)
    return Sample(0, len(holders), arrived=arrived, holders=holders)


def terminate(cluster, names):
    """As the ReplicaSet would."""
    for name in names:
        pod = cluster.objects[name]
        pod["metadata"] |= {"deletionTimestamp": format_time(cluster.now + 610), "deletionGracePeriodSeconds": 610}
        cluster.add(pod, cluster._pods)


async def test_fifty_pods_on_short_jobs_cost_no_write_to_a_pod(cluster):
    chance = random.Random(0)
    cluster.run("a", 50)
    await cluster.start("a", scaling={"maxReplicas": 50, "minReplicas": 50})
    for second in range(300):
        await cluster.read(busy(chance.sample(range(50), chance.randint(40, 50)), arrived=45 * second, seconds=0.5))
    assert cluster.patched == {PODS: [], DEPLOYMENTS: []}


async def test_four_idle_pods_go_in_one_step_and_leave_the_long_job(cluster):
    cluster.run("a", 5)
    await cluster.start("a", replicas=1)
    await cluster.read(busy([4], seconds=300))
    assert (cluster.replicas("a"), sorted(cluster.patched[PODS])) == (1, ["a-0", "a-1", "a-2", "a-3"])


async def test_a_pod_that_takes_a_job_just_after_it_was_chosen_is_left_to_finish_it(cluster):
    cluster.run("a", 2)
    await cluster.start("a", replicas=1)
    await cluster.read(busy([1]))
    terminate(cluster, cluster.patched[PODS])
    for second in range(590):
        await cluster.read(busy([0, 1], seconds=second))
    assert (cluster.replicas("a"), cluster.patched[PODS]) == (1, ["a-0"])
    assert cluster.pool.status.terminating_replicas == 1
    assert cluster.pool.status.condition("DrainHealthy").status == "True"


async def test_a_busy_fleet_shrinks_only_as_its_jobs_end(cluster):
    cluster.run("a", 6)
    await cluster.start("a")
    for running in (6, 4, 1):
        for _ in range(150):
            await cluster.read(busy(range(running)))
            terminate(cluster, cluster.patched[PODS])
        assert cluster.replicas("a") == running
        assert not set(cluster.patched[PODS]) & {f"a-{number}" for number in range(running)}


async def test_an_outage_keeps_ten_busy_pods_and_says_why(cluster):
    cluster.run("a", 10)
    await cluster.start("a")
    await cluster.read(busy(range(10)), 90)
    await cluster.read(BLIND, 600)
    assert (cluster.replicas("a"), cluster.patched[DEPLOYMENTS]) == (10, [])
    assert cluster.pool.status.condition("SourceReachable").reason == "TimedOut"
