import subprocess
import time

import pytest

from hack import single_file
from hack.testbed.pool import worker_template
from hack.testbed.waiting import stays, wait_until

SHELL_WRAPPER = ["sh", "-c", "python worker.py; echo done"]
BLIND_MASTER = ["sh", "-c", "trap 'kill $child' TERM; while :; do python worker.py & child=$!; wait; wait; done"]
IMPATIENT = [
    "python",
    "-c",
    "import os, signal, time, worker;"
    "signal.signal(signal.SIGTERM, lambda *_: (time.sleep(2), os._exit(0))); worker.run_slot()",
]


def pool_of(bed, name, command, **spec):
    queue = bed.queue(name)
    pool = bed.pool(name, queue, replicas=1, template=worker_template(queue, command=command), **spec)
    pool.wait_until_stable()
    return pool


def warnings(pool):
    return [event["reason"] for event in pool.events() if event["type"] == "Warning" for _ in range(event["count"])]


@pytest.mark.parametrize(("name", "command"), [("wrapped", SHELL_WRAPPER), ("respawned", BLIND_MASTER)])
def test_a_worker_that_keeps_taking_jobs_is_reported_once_until_a_release_fixes_it(bed, name, command):
    pool = pool_of(bed, name, command, drain={"timeout": "15s"})
    (pod,) = pool.serving
    with pool.queue.steady(rate=0.5, seconds=2):
        pool.wait_for_done_jobs(1)
        pool.patch(replicas=0)
        found = pool.wait_for_condition("DrainHealthy", "False", saying=f"pod {pod}")
    assert (found["reason"], "SIGTERM never reached the worker" in found["message"]) == ("SigtermIgnored", True)
    pool.wait_for_pods(0)
    stays(lambda: warnings(pool) == ["SigtermIgnored"], "the kill adds no second Event", seconds=3)

    pool.release("2")
    pool.wait_for_condition("DrainHealthy")


def test_the_same_worker_under_workerpool_run_drains_cleanly(bed, tmp_path):
    single_file.build(tmp_path / "workerpool-run")
    bed.cluster.kubectl("create", "configmap", "master", f"--from-file={tmp_path / 'workerpool-run'}")
    queue, master = bed.queue("mastered"), ["python", "/master/workerpool-run", "--processes", "2", "--"]
    mount = {"name": "master", "mountPath": "/master"}
    template = worker_template(queue, command=[*master, "python", "worker.py"], volumeMounts=[mount])
    template["spec"]["volumes"] = [{"name": "master", "configMap": {"name": "master"}}]
    pool = bed.pool("mastered", queue, replicas=1, concurrency=2, template=template)
    held = queue.send(2)
    pool.wait_for_running_jobs(2)
    queue.send(2)
    pool.patch(replicas=0)
    wait_until(lambda: queue.log().sigterms, "the workers have been told to stop")
    time.sleep(1)  # The log shows only the first worker's signal.
    queue.finish(held)
    pool.wait_for_pods(0)
    assert [run.job for run in queue.log().runs] == [run.job for run in queue.log().done]
    assert {run.job for run in queue.log().done} == set(held)
    stays(lambda: pool.condition("DrainHealthy")["status"] == "True" and not warnings(pool), "nothing is raised")


def test_a_worker_that_gives_up_on_its_job_and_exits_with_zero_is_reported(bed):
    pool = pool_of(bed, "impatient", IMPATIENT)
    pool.queue.send(1)
    pool.wait_for_running_jobs(1)
    pool.patch(replicas=0)
    found = pool.wait_for_condition("DrainHealthy", "False", saying="its framework's own shutdown limit")
    assert found["reason"] == "ExitedHoldingJobs"


def test_a_pod_that_is_cancelled_while_it_boots_still_hears_sigterm(bed):
    queue = bed.queue("slow-boot")
    template = worker_template(queue, command=["sh", "-c", "sleep 4; exec python worker.py"])
    pool = bed.pool("slow-boot", queue, replicas=1, template=template, rollout={"minReadySeconds": 15})
    pods = pool.wait_for_pods(1)
    pool.patch(replicas=0)
    pool.wait_for_pods(0)
    assert set(queue.log().sigterms) == pods


def test_a_job_that_outlasts_the_timeout_is_reported_and_raising_the_timeout_saves_it(bed):
    # The worker is told of a longer timeout, or its successor would reclaim the job.
    patient = ["sh", "-c", "WORKERPOOL_DRAIN_TIMEOUT_SECONDS=600 exec python worker.py"]
    pool = pool_of(bed, "outlasting", patient, drain={"timeout": "2s"})
    (pod,) = pool.serving
    jobs = pool.queue.send(1)
    assert pool.wait_for_condition("DrainHealthy", "False", saying=f"pod {pod}")["reason"] == "JobsOutlastTimeout"

    pool.patch(drain={"timeout": "10m"})
    wait_until(lambda: pod in pool.draining, "the old pod is draining")
    stays(lambda: pod in pool.draining, "it outlives its own 12 s of grace", seconds=16)
    pool.queue.finish(jobs)
    pool.wait_for_done_jobs(1)
    pool.wait_for_condition("DrainHealthy")
    assert [run.pod for run in pool.queue.log().runs] == [pod]


def test_a_release_that_is_ready_but_takes_no_jobs_replaces_nothing(bed):
    pool = bed.pool("deaf", replicas=1, rollout={"progressDeadlineSeconds": 25})
    pool.queue.send(2)
    pool.wait_for_running_jobs(1)
    pool.wait_until_stable()
    working = pool.serving
    time.sleep(3)  # Jobs that have only just begun to wait cast no doubt on a release.
    pool.patch(template=worker_template(bed.queue("wrong-stream"), version="2"))
    pool.wait_for_condition("Stalled", saying="Ready but take no jobs")
    assert working <= pool.serving


def test_draining_a_node_lets_the_running_job_finish_and_raises_nothing(bed):
    pool = bed.pool("evicted", replicas=2)
    pool.wait_for_pods(2)
    jobs = pool.queue.send(1)
    pool.wait_for_running_jobs(1)
    (busy,) = (pod for pod in pool.pods if pod.name == pool.queue.log().runs[0].pod)
    assert busy.manifest["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"

    node, only_ours = busy.manifest["spec"]["nodeName"], f"workerpool.dev/revision={busy.revision}"
    with subprocess.Popen(bed.cluster.command("kubectl", "drain", node, f"--pod-selector={only_ours}")) as drain:
        try:
            wait_until(lambda: busy.name in pool.draining, "the busy pod is evicted")
        finally:
            bed.cluster.kubectl("uncordon", node)  # Other tests need the node.
        wait_until(lambda: pool.draining == {busy.name}, "the idle pod has left")
        assert drain.poll() is None
        pool.queue.finish(jobs)
    assert (drain.returncode, len(pool.queue.log().done)) == (0, 1)
    stays(lambda: pool.condition("DrainHealthy")["status"] == "True" and not warnings(pool), "nothing is raised")
