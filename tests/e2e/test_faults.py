"""What goes wrong around the operator: its twin, the API server, its token and other people's brokers."""

import shutil
import signal
import socket
import time
from contextlib import ExitStack

import pykube
import pytest
import redis
import yaml

from hack.cluster import ControlPlane
from hack.host import is_root_on_linux
from hack.testbed.cluster import Cluster
from hack.testbed.installation import CHART, Installation
from hack.testbed.local import local_operator
from hack.testbed.pool import WorkerPool
from hack.testbed.waiting import stays, wait_until
from tests.support.faults import create_pool, namespace_with_roles, stream_at
from tests.support.servers import redis_server


@pytest.fixture
def cluster():
    with namespace_with_roles("e2e-faults") as cluster:
        yield cluster


def children(cluster, kind, pool):
    return {each.metadata["uid"]: each for each in cluster.objects(kind).filter(selector={"workerpool.dev/pool": pool})}


def wait_for_size(cluster, name, size):
    def followed():
        counted = cluster.objects(WorkerPool).get_by_name(name).obj["status"].get("replicas")
        return counted == len(children(cluster, pykube.Pod, name)) == size

    wait_until(followed, f"{name} has {size} pods, and knows it")


def resize(cluster, name, size):
    cluster.kubectl("scale", f"wp/{name}", f"--replicas={size}")
    wait_for_size(cluster, name, size)


def test_of_several_operators_only_one_ever_writes_even_if_it_is_frozen_and_wakes(cluster):
    create_pool(cluster, "jobs", replicas=3)
    with ExitStack() as stack:
        first = stack.enter_context(local_operator(cluster))
        first.wait_until_leading()
        second = stack.enter_context(local_operator(cluster))
        second.wait_until_standing_by()
        wait_for_size(cluster, "jobs", 3)
        assert (first.metric("workerpool_leader"), second.metric("workerpool_leader")) == ([1], [0])
        assert (second.get("/healthz"), second.metric("workerpool_ready")) == ("ok\n", [])

        # It wakes to news that it would act on, and to a Lease that its successor has already given back.
        first.process.send_signal(signal.SIGSTOP)
        assert first.get("/healthz", timeout=2) is None
        resize(cluster, "jobs", 2)
        second.process.terminate()
        assert second.process.wait(60) == 0
        assert cluster.kubectl("get", "lease/workerpool", "--output=jsonpath={.spec.holderIdentity}") == ""
        cluster.kubectl("scale", "wp/jobs", "--replicas=1")
        first.process.send_signal(signal.SIGCONT)
        assert first.process.wait(60) == 1
        assert "has taken over" in first.log()
        assert first.proxy.writes[-1].at < second.proxy.writes[0].at


def test_the_operator_outlasts_an_expired_watch_throttling_and_a_rotated_token(cluster):
    kept, doomed = create_pool(cluster, "kept", replicas=2), create_pool(cluster, "doomed", replicas=1)
    with local_operator(cluster) as operator:
        proxy, everything = operator.proxy, {"workerpools", "deployments", "pods"}
        wait_for_size(cluster, "kept", 2)
        wait_for_size(cluster, "doomed", 1)
        wait_until(lambda: proxy.watching == everything, "it watches")

        # The new lists of Deployments and pods are empty, so no event at all tells of these deletions.
        with proxy.watches_cut():
            doomed.delete()
            cluster.kubectl("delete", "deployments", "--selector=workerpool.dev/pool=kept")
            wait_until(lambda: not list(cluster.objects(pykube.Pod)), "every pod is gone")
            assert operator.metric("workerpool_ready", pool="doomed")
        wait_for_size(cluster, "kept", 2)
        wait_until(lambda: 'pool="doomed"' not in operator.get("/metrics"), "the deleted pool's metrics are gone")

        with proxy.throttling():
            kept.patch({"spec": {"replicas": 1}})
            wait_until(lambda: proxy.throttled, "it is throttled")
            proxy.end_watches()
            time.sleep(5)
        assert proxy.throttled < 40
        wait_for_size(cluster, "kept", 1)

        operator.rotate_token()
        wait_until(lambda: proxy.unauthorized, "the old token is refused")
        proxy.end_watches()
        resize(cluster, "kept", 3)
        assert operator.process.poll() is None
        assert "ERROR" not in operator.log()


def test_a_hundred_sources_that_hang_hold_up_no_other(cluster, tmp_path):
    with (
        redis_server(tmp_path) as server,
        redis.Redis(port=server.port, host="127.0.0.1") as broker,
        socket.create_server(("127.0.0.1", 0), backlog=4096) as silent,
    ):
        for number in range(100):  # Each has its own database, and so its own connection.
            create_pool(cluster, f"hung-{number}", stream_at(silent.getsockname()[1], "jobs", number), paused=True)
        broker.xgroup_create("jobs", "workers", mkstream=True)
        create_pool(cluster, "sound", stream_at(server.port, "jobs"), paused=True)
        with local_operator(cluster) as operator:
            wait_until(lambda: operator.metric("workerpool_source_reachable").count(0) == 100, "they have timed out")

            # Were the readings taken in turn, a single hung one would allow only one in five seconds.
            def readings():
                return broker.info("commandstats")["cmdstat_xinfo|groups"]["calls"]

            before = readings()
            broker.xadd("jobs", {"seconds": 1})
            wait_until(lambda: readings() >= before + 8, "the sound queue has been read eight times", timeout=30)
            assert operator.metric("workerpool_desired_replicas", pool="sound") == [1]


@pytest.mark.skipif(not is_root_on_linux(), reason="a control plane of its own needs root on Linux")
def test_pools_outlive_an_api_server_restart_an_upgrade_of_the_crd_and_an_uninstall(tmp_path):
    older = shutil.copytree(CHART, tmp_path / "older")
    crd = yaml.load((older / "files/workerpools.yaml").read_text(), yaml.CSafeLoader)
    del crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["drain"][
        "properties"
    ]["timeoutEnv"]
    (older / "files/workerpools.yaml").write_text(yaml.dump(crd, Dumper=yaml.CSafeDumper))

    with ControlPlane(f"faults-{time.time_ns() % 10**9}").running() as plane:
        cluster = Cluster("default")
        release, values = Installation(cluster), {"replicas": 0, "crds": {"install": True}, "watchNamespaces": []}
        release.install("--wait", chart=older, **values)
        create_pool(cluster, "jobs", replicas=2)
        with local_operator(cluster, direct=True) as operator:
            wait_for_size(cluster, "jobs", 2)
            pods = children(cluster, pykube.Pod, "jobs").keys()
            with plane.api_server_stopped():
                wait_until(lambda: operator.metric("workerpool_leader") == [0], "it knows that it may not write")
                assert operator.get("/healthz") == "ok\n"

            assert '"timeoutEnv": {' not in cluster.kubectl("get", "crd", "--output=json")
            release.install(**values)
            assert '"timeoutEnv": {' in cluster.kubectl("get", "crd", "--output=json")
            resize(cluster, "jobs", 3)
            assert operator.process.poll() is None

            def may(role, verb):
                binding = ["rolebinding", role, f"--clusterrole={role}", f"--user={role}"]
                cluster.apply(yaml.safe_load(cluster.kubectl("create", *binding, "--dry-run=client", "--output=yaml")))
                rules = cluster.kubectl("auth", "can-i", "--list", f"--as={role}").splitlines()
                return any(rule.startswith("workerpools.workerpool.dev ") and verb in rule for rule in rules)

            wait_until(lambda: may("view", "list") and may("edit", "create"), "the built-in roles cover pools")
            assert not may("view", "create")

            release.uninstall()
            stays(lambda: pods < children(cluster, pykube.Pod, "jobs").keys(), "the pods are left alone", seconds=2)
            assert [pool.name for pool in cluster.objects(WorkerPool)] == ["jobs"]
