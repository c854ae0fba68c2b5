"""A pool as a GitOps tool meets it. With CAPTURE_FIXTURES=1, this rewrites the Argo CD health check's fixtures."""

import os

import pykube
import yaml

from hack.testbed.pool import pool_manifest, worker_template
from hack.testbed.waiting import stays, wait_until
from tests.support.argocd import CHECK, health

TRACKING = {
    "labels": {"app.kubernetes.io/instance": "reports-app"},
    "annotations": {"argocd.argoproj.io/tracking-id": "reports-app:workerpool.dev/WorkerPool:team/synced"},
}


def capture(states):
    tests = []
    for name, pool in states.items():
        (CHECK / f"testdata/{name}.yaml").write_text(yaml.safe_dump(pool, width=120))
        tests.append({"inputPath": f"testdata/{name}.yaml", "healthStatus": health(pool)})
    (CHECK / "health_test.yaml").write_text(yaml.safe_dump({"tests": tests}, width=120, sort_keys=False))


def test_a_synced_pool_never_drifts_and_argo_cd_reads_its_health_rightly(bed):
    queue, kubectl, states = bed.queue("synced"), bed.cluster.kubectl, {}
    manifest = pool_manifest("synced", queue, scaling={"minReplicas": 1, "maxReplicas": 2})
    manifest["metadata"] |= TRACKING
    pool = bed.track("synced", queue)

    def sync(*options, **spec):
        text = yaml.safe_dump(manifest | {"spec": manifest["spec"] | spec})
        return kubectl("apply", "--filename=-", *options, stdin=text)

    def expect(name, status, when):
        def reached():
            found = pool.get().obj
            current = found["status"]["observedGeneration"] == found["metadata"]["generation"]
            return found if current and when(found["status"]) else None

        states[name] = wait_until(reached, f"the pool is {name}")
        del states[name]["metadata"]["managedFields"]
        assert health(states[name])["status"] == status, name

    def says(reason):
        return lambda status: reason in [each["reason"] for each in status["conditions"]]

    states["new"] = yaml.safe_load(sync("--output=yaml"))
    assert health(states["new"])["status"] == "Progressing"
    kubectl("wait", "--for=condition=Ready", "wp/synced", "--timeout=3m")
    expect("ready", "Healthy", says("Ready"))

    # A full quota holds the pool in the middle of scaling up.
    quota = bed.cluster.create(pykube.ResourceQuota, "full", spec={"hard": {"pods": 1}})
    try:
        wait_until(lambda: quota.reload() or quota.obj["status"].get("used"), "the quota is in force")
        jobs = queue.send(2)
        expect("scaling", "Healthy", lambda status: status["desiredReplicas"] > status["replicas"])
        assert "unchanged" in sync()
        pool.wait_for_condition("Ready", saying="exceeded quota")
    finally:
        quota.delete()
    pool.wait_for_running_jobs(2)
    assert "unchanged" in sync()
    live = pool.get().obj
    assert (live["spec"], live["metadata"]["generation"]) == (states["new"]["spec"], 1)
    ours = [each for each in live["metadata"]["managedFields"] if not each["manager"].startswith("kubectl")]
    assert [each.get("subresource") for each in ours] == ["status"]
    (child,) = pool.deployments()
    assert "reports-app" not in str([child.obj, *(pod.manifest for pod in pool.pods)])

    broken = worker_template(queue, version="2", image="localhost/no-such-image:1")
    states["edited"] = yaml.safe_load(sync("--output=yaml", template=broken))
    assert health(states["edited"])["status"] == "Progressing"
    expect("rolling_out", "Progressing", says("RollingOut"))
    sync(template=broken, rollout={"progressDeadlineSeconds": 2, "minReadySeconds": 1})
    expect("stalled", "Degraded", says("ProgressDeadlineExceeded"))

    manifest["spec"] |= {
        "template": worker_template(queue, version="3"),
        "rollout": {"maxSurge": 2, "minReadySeconds": 1},
    }
    sync()
    expect("draining", "Healthy", lambda status: status["terminatingReplicas"] == 2 == status["readyReplicas"])
    stays(lambda: len(queue.log().unfinished) == 2, "the old pods keep their jobs", seconds=1)
    queue.finish(jobs)

    sync(paused=True)
    expect("paused", "Suspended", says("Paused"))
    lost = manifest["spec"]["source"]["redisStreams"] | {"passwordFrom": {"secretKeyRef": {"name": "gone", "key": "k"}}}
    sync(source={"redisStreams": lost})
    expect("blind", "Degraded", says("SecretMissing"))
    if os.environ.get("CAPTURE_FIXTURES"):
        capture(states)
