import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from hack.testbed.external_metrics import autoscaler, external_metrics
from hack.testbed.pool import pool_manifest, worker_template
from hack.testbed.waiting import stays, wait_until
from tests.support.keda import SETUPS, Setup, trigger


def workerpool(bed, *arguments, objects=(), code=0):
    """As a kubectl plugin."""
    kubectl, *options = bed.cluster.command("kubectl")
    ran = subprocess.run(
        [kubectl, "workerpool", *arguments, *(options[1:] if arguments[0] == "import" else options)],
        input=yaml.safe_dump_all(objects),
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == code, ran.stderr
    return ran.stderr if code else ran.stdout


def test_a_restart_is_shown_as_it_drains_and_a_sync_neither_undoes_nor_repeats_it(bed):
    queue = bed.queue("restarted")
    manifest = pool_manifest("restarted", queue, scaling={"minReplicas": 1, "maxReplicas": 1})
    bed.cluster.apply(manifest)
    pool = bed.track("restarted", queue)
    job = queue.send(1)
    pool.wait_for_running_jobs(1)
    pool.wait_until_stable()
    (old,) = pool.serving

    workerpool(bed, "restart", "restarted")
    wait_until(lambda: pool.draining == {old}, "the busy pod is draining")
    (draining,) = json.loads(workerpool(bed, "status", "restarted", "-o", "json"))["draining"]
    (deadline,) = (pod.manifest["metadata"]["deletionTimestamp"] for pod in pool.pods if pod.draining)
    assert (draining["pod"], draining["deadline"]) == (old, deadline)
    assert f"{pool.cluster.namespace} restarted" in " ".join(workerpool(bed, "status", "-A").split())
    queue.finish(job)
    restarted = pool.wait_for_pods(1)
    assert (old in restarted, pool.peak_pods, len(queue.log().done)) == (False, 2, 1)

    text, revision = yaml.safe_dump(manifest), pool.status["updateRevision"]
    assert bed.cluster.kubectl("diff", "--filename=-", stdin=text) == ""
    bed.cluster.apply(manifest)
    bed.cluster.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=text)
    stays(lambda: (pool.status["updateRevision"], pool.serving) == (revision, restarted), "nothing rolls", seconds=3)
    assert "no WorkerPool missing in namespace" in workerpool(bed, "restart", "missing", code=1)


def test_everything_that_import_prints_applies_as_it_stands(bed):
    objects = [each for name, setup in SETUPS.items() for each in setup.objects(name)]
    for form in ((), ("--template-from",)):
        printed = workerpool(bed, "import", "-", *form, objects=objects).split("\n---\n")
        without_keda = "\n---\n".join(each for each in printed if "kind: ScaledObject" not in each)
        applied = bed.cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", stdin=without_keda)
        assert applied.count("workerpool.workerpool.dev/") == len(SETUPS)


def test_a_pool_that_is_left_to_keda_follows_the_real_hpa(bed):
    queue = bed.queue("driven")
    (container,) = worker_template(queue)["spec"]["containers"]
    objects = Setup([trigger("gcp-pubsub", subscriptionName="jobs")], "", container=container).objects("driven")
    manifest, scaled = yaml.safe_load_all(workerpool(bed, "import", "-", objects=objects))
    pool = bed.create(manifest, queue)
    hpa = autoscaler(manifest, queue, jobs_per_pod=2, max_replicas=2)
    hpa["spec"]["scaleTargetRef"] = scaled["spec"]["scaleTargetRef"]
    queue.send(6)
    with external_metrics(bed.cluster, bed.broker):
        bed.cluster.apply(hpa)
        try:
            pool.wait_for_running_jobs(2)
        finally:
            bed.cluster.kubectl("delete", "hpa/driven")
    assert pool.get().obj["spec"]["replicas"] == 2
