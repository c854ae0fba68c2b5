"""One pool's loop at awkward moments that are hard to stage on a cluster. The API server here is a dictionary."""

import time
from itertools import count

import pytest

from tests.support.pools import spec, spec_body
from workerpool.api.names import POOL_LABEL, REVISION_LABEL, Key
from workerpool.api.units import format_time
from workerpool.cluster.children import Children
from workerpool.cluster.client import DEPLOYMENTS, PODS, ClusterError, Page
from workerpool.controller.plan import see_pool
from workerpool.controller.polling import Poller
from workerpool.controller.pool import Pool
from workerpool.controller.pools import Pools
from workerpool.fleet import manifests
from workerpool.sizing.sample import Holder, Sample
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context

KEY, DRAIN, LONG_AGO = Key("team", "p"), spec().drain, format_time(1)
BLIND = SourceError("TimedOut", "no answer")


def template(image):
    return {"spec": {"containers": [{"name": "worker", "image": image}]}}


def revision(image):
    return manifests.revision_of(template(image), DRAIN)


class World:
    def __init__(self):
        self.now, self.objects, self.refuses = 100_000, {}, None
        self._versions, self._generations = count(1), count(1)
        self._deployments, self._pods, _ = Pools(self, "", []).stores

    def add(self, body, store):
        stamps = {"uid": body["metadata"]["name"], "generation": 1, "creationTimestamp": LONG_AGO}
        body["metadata"] |= stamps | {"namespace": KEY.namespace, "resourceVersion": next(self._versions)}
        self.objects[body["metadata"]["name"]] = body
        if store:
            store.put(body)
        return body

    def add_pod(self, name, deployment, labels, **metadata):
        owner = {"controller": True, "name": f"{deployment}-x"}
        body = {
            "metadata": {"name": name, "labels": labels, "ownerReferences": [owner], **metadata},
            "spec": {"containers": [{}], "terminationGracePeriodSeconds": 610},
            "status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}]},
        }
        self.add(body, self._pods if labels else None)

    def run(self, image, pods, concurrency=1, lost=0):
        body = manifests.deployment(KEY, "uid", revision(image), template(image), DRAIN, concurrency)
        body["spec"] |= {"replicas": pods, "paused": True}
        name = self.add(body, self._deployments)["metadata"]["name"]
        for number in range(pods + lost):
            overdue = {"deletionTimestamp": LONG_AGO} if number >= pods else {}
            self.add_pod(f"{image}-{number}", name, {POOL_LABEL: KEY.name, REVISION_LABEL: revision(image)}, **overdue)

    def replicas(self, image):
        return self.objects[manifests.deployment_name(KEY.name, revision(image))]["spec"]["replicas"]

    def _seen(self, image, status, fields):
        body = spec_body(**{"template": template(image), "scaling": {"maxReplicas": 50}} | fields)
        return see_pool(
            {"metadata": {"uid": "uid", "generation": next(self._generations)}, "spec": body, "status": status}
        )

    async def start(self, image, status=None, **fields):
        children = Children(self, self._deployments, self._pods, KEY, "uid")
        self.pool = Pool(self._seen(image, status or {}, fields), children, Context())
        await self.pool._pass()

    async def apply(self, image, **fields):
        self.pool.update(self._seen(image, {}, fields))
        await self.pool._pass()

    async def read(self, reading, seconds=1):
        for _ in range(seconds):
            self.now += 1
            self.pool._take_reading(reading)
            await self.pool._pass()

    async def create(self, resource, body):
        return self.add(body, None) if resource is DEPLOYMENTS else body

    async def get(self, _, key):
        return self.objects[key.name]

    async def pages(self, resource, *_):
        unlabelled = [each for each in self.objects.values() if each["metadata"].get("labels") == {}]
        yield Page(unlabelled if resource is PODS else [], next(self._versions))

    async def patch(self, resource, key, changes, *_):
        if resource is self.refuses:
            raise ClusterError(403, "denied by policy")
        body = self.objects[key.name]
        body["spec"] |= changes.get("spec", {})
        body["metadata"].setdefault("annotations", {}).update(changes.get("metadata", {}).get("annotations", {}))
        return self.add(body, None)

    async def request(self, *_, **__):
        return {}


@pytest.fixture
def world(monkeypatch):
    async def never_read(*_):
        pass

    world = World()
    monkeypatch.setattr(time, "time", lambda: world.now)
    monkeypatch.setattr(Poller, "run", never_read)
    return world


async def test_handing_the_size_back_to_a_blind_source_keeps_the_pods(world):
    world.run("a", 1)
    await world.start("a", replicas=20)
    await world.read(BLIND, 12)
    await world.apply("a")
    await world.read(BLIND)
    assert world.replicas("a") == 20


async def test_an_outage_does_not_expose_jobs_that_have_outrun_the_drain_timeout(world):
    world.run("a", 4, concurrency=4)
    await world.start("a", concurrency=4, replicas=1)
    await world.read(Sample(0, 4, holders=tuple(Holder(f"a-{n}", 1, 900, 900) for n in range(4))))
    await world.read(BLIND, 3)
    assert world.replicas("a") == 4


async def test_a_restart_does_not_promote_a_release_that_takes_no_jobs(world):
    world.run("a", 1)
    world.run("b", 1)
    status = {"currentRevision": revision("a"), "updateRevision": revision("b"), "updateTakesNoJobs": True}
    await world.start("b", status, replicas=1)
    await world.read(Sample(0, 0, holders=()), 15)
    assert (world.replicas("a"), world.pool.status.current_revision) == (1, revision("a"))


async def test_a_pod_that_was_lost_with_its_node_gives_up_its_place(world):
    world.run("a", 4, lost=1)
    await world.start("b", replicas=4)
    await world.read(BLIND, 12)
    assert world.replicas("b") == 1


async def test_an_original_that_is_stuck_in_its_own_rollout_is_left_alone_and_demand_is_met(world):
    original = {"replicas": 8, "selector": {"matchLabels": {"a": "b"}}, "template": template("a")}
    world.add({"metadata": {"name": "o"}, "spec": original, "status": {"replicas": 10, "updatedReplicas": 4}}, None)
    for number in range(10):
        world.add_pod(f"o-{number}", "o", {})
    await world.start("a", template=None, templateFrom={"deployment": "o"}, replicas=30)
    await world.read(BLIND)
    assert original["replicas"] == 8
    assert "its own rollout" in world.pool.status.condition("Ready").message
    assert world.objects[f"p-{world.pool.status.update_revision}"]["spec"]["replicas"] > 0


@pytest.mark.parametrize(("refused", "replicas", "reason"), [(PODS, 2, "Ready"), (DEPLOYMENTS, 4, "WriteRefused")])
async def test_a_refused_mark_is_passed_over_and_a_refused_count_is_reported(world, refused, replicas, reason):
    world.run("a", 4)
    world.refuses = refused
    await world.start("a", {"currentRevision": revision("a")}, replicas=2, source=None)
    assert (world.replicas("a"), world.pool.status.condition("Ready").reason) == (replicas, reason)


async def test_a_status_that_was_edited_into_nonsense_is_replaced(world):
    await world.start("a", {"load": {"serviceTime": "4 s"}}, replicas=1, source=None)
    assert world.pool.status.desired_replicas == 1
