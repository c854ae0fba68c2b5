"""Stopping pods whose grace period is too short, at the moments that a real cluster passes through too quickly."""

import pytest

from tests.unit.controller.test_pool import revision, world  # noqa: F401
from workerpool.api.names import STOPPING_LABEL
from workerpool.api.units import format_time
from workerpool.cluster.client import DEPLOYMENTS, PODS, REPLICA_SETS, ClusterError, Page

STABLE = {"currentRevision": revision("a")}


@pytest.fixture
def cluster(world):  # noqa: F811
    """Two pods with 30 s of grace. It notes each pod's deletion, and the count that was then asked for."""
    world.run("a", 2)
    for name in ("a-0", "a-1"):
        world.objects[name]["spec"]["terminationGracePeriodSeconds"] = 30
        world.add(world.objects[name], world._pods)
    world.has_policy, world.replica_set_count, world.stops, patch = True, 2, [], world.patch

    async def labelled(resource, key, changes, *rest):
        if resource is PODS:
            labels = world.objects[key.name]["metadata"]["labels"] | changes["metadata"].get("labels", {})
            world.objects[key.name]["metadata"]["labels"] = {name: value for name, value in labels.items() if value}
        return await patch(resource, key, changes, *rest)

    async def delete(_, key, options):
        pod = world.objects[key.name]
        if "dryRun" not in options:
            world.stops.append((options["gracePeriodSeconds"], world.replicas("a")))
            pod["metadata"]["deletionTimestamp"] = format_time(world.now + 610)
        elif world.has_policy:
            raise ClusterError(403, "denied request: its WorkerPool is about to stop it")
        return world.add(pod, None)

    async def pages(resource, *_):
        assert resource is REPLICA_SETS
        metadata = {"generation": 1, "ownerReferences": [{"controller": True, "name": f"p-{revision('a')}"}]}
        count = {"replicas": world.replica_set_count}
        yield Page([{"metadata": metadata, "spec": count, "status": {"observedGeneration": 1}}], 1)

    world.patch, world.delete, world.pages = labelled, delete, pages
    return world


def held(cluster):
    return sum(STOPPING_LABEL in cluster.objects[name]["metadata"]["labels"] for name in ("a-0", "a-1"))


async def test_a_held_pod_is_stopped_once_its_replica_set_knows_even_by_a_new_operator_of_a_paused_pool(cluster):
    await cluster.start("a", STABLE, replicas=1, source=None)
    await cluster.apply("a", replicas=1, source=None)
    assert (cluster.replicas("a"), held(cluster), cluster.stops) == (1, 1, [])
    cluster.replica_set_count = 1
    await cluster.start("a", STABLE, replicas=1, source=None, paused=True)
    assert cluster.stops == [(610, 1)]


async def test_a_pod_is_let_go_if_the_count_was_never_lowered(cluster):
    cluster.refuses = DEPLOYMENTS
    await cluster.start("a", STABLE, replicas=1, source=None)
    assert held(cluster) == 1
    await cluster.apply("a", replicas=2, source=None)
    assert (held(cluster), cluster.stops) == (0, [])


async def test_without_the_policy_the_pod_is_stopped_before_the_count_is_lowered(cluster):
    cluster.has_policy = False
    await cluster.start("a", STABLE, replicas=1, source=None)
    assert (cluster.stops, cluster.replicas("a")) == ([(610, 2)], 1)
