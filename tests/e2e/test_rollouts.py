import pytest

from hack.testbed.cluster import CommandFailed
from hack.testbed.waiting import stays, wait_until


def busy_pool(bed, name, pods, **spec):
    """A full pool, each of whose pods holds a job that runs until the test lets it end."""
    pool = bed.pool(name, **{"scaling": {"minReplicas": pods, "maxReplicas": pods}} | spec)
    pool.queue.send(pods)
    pool.wait_for_running_jobs(pods)
    pool.wait_until_stable()
    pool.forget_history()
    return pool


def let_drains_end_until(pool, version, pods):
    """Ends each draining pod's job, and adds another so that the pool stays busy."""
    ended = set()

    def done():
        jobs = {run.job for run in pool.queue.log().unfinished if run.pod in pool.draining} - ended
        pool.queue.send(len(jobs))
        pool.queue.finish(jobs)
        ended.update(jobs)
        return [(pod.version, pod.serving) for pod in pool.pods] == [(version, True)] * pods

    wait_until(done, f"only version {version} is left", timeout=240)


def assert_no_job_was_interrupted(pool):
    pool.queue.finish_all()
    wait_until(lambda: not pool.queue.log().unfinished, "every job that started has ended")
    runs = pool.queue.log().runs
    assert len({run.job for run in runs}) == len(runs)


def test_three_quick_releases_over_eight_busy_pods_interrupt_nothing_within_ten_pods(bed):
    pool = busy_pool(bed, "releases", 8)
    pool.queue.send(4)
    pool.release("2")
    wait_until(lambda: len(pool.draining) == 2, "two old pods are draining")
    stays(lambda: len(pool.pods) == 10, "replacements wait for the draining pods' places")
    pool.release("3")
    pool.wait_for_condition("Reconciling", saying="draining pods")
    pool.release("4")
    let_drains_end_until(pool, "4", 8)
    pool.wait_until_stable()

    assert pool.peak_pods == 10
    assert pool.fewest_serving >= 8
    assert len(pool.queue.log().stopped_while_busy) >= 8
    assert_no_job_was_interrupted(pool)
    assert {"RolloutStarted", "RolloutComplete"} <= {event["reason"] for event in pool.events()}


def test_a_broken_release_stalls_at_no_cost_until_it_is_rolled_back_or_fixed(bed):
    pool = busy_pool(bed, "broken", 3, rollout={"progressDeadlineSeconds": 20})
    originals = pool.serving
    pool.release("2", image="localhost/no-such-image:1")
    stalled = pool.wait_for_condition("Stalled", saying="ErrImageNeverPull")
    assert stalled["reason"] == "ProgressDeadlineExceeded"
    assert pool.condition("Ready")["status"] == "False"

    pool.release("1")
    pool.wait_until_stable()
    assert pool.serving == originals

    pool.patch(rollout={"progressDeadlineSeconds": 600})
    pool.release("3")
    let_drains_end_until(pool, "3", 3)
    assert (pool.fewest_serving, pool.peak_pods) == (3, 4)
    assert_no_job_was_interrupted(pool)


def test_a_release_that_crashes_replaces_no_pod(bed):
    pool = busy_pool(bed, "crashing", 2, rollout={"minReadySeconds": 10, "progressDeadlineSeconds": 20})
    originals = pool.serving
    pool.release("2", command=["sh", "-c", "sleep 1; exit 1"])
    pool.wait_for_condition("Stalled")
    assert originals <= pool.serving


def test_a_rollout_outlives_its_operator_and_a_deleted_pool_drains_without_one(own_bed):
    pool = busy_pool(own_bed, "orphan", 3)
    pool.release("2")
    wait_until(lambda: pool.draining, "an old pod is draining")
    own_bed.operator.kill()
    let_drains_end_until(pool, "2", 3)
    pool.wait_until_stable()
    assert (pool.fewest_serving, pool.peak_pods) == (3, 4)

    pool.wait_for_running_jobs(3)
    own_bed.operator.stop()
    pool.delete()
    wait_until(lambda: len(pool.draining) == 3, "the workers are draining")
    stays(lambda: len(pool.queue.log().unfinished) == len(pool.pods) == 3, "they keep their jobs", seconds=2)
    assert_no_job_was_interrupted(pool)
    wait_until(lambda: not pool.pods and not pool.deployments(), "nothing is left")


def test_a_release_stays_inside_max_concurrent_jobs(bed):
    pool = bed.pool("database", concurrency=2, scaling={"minReplicas": 2, "maxConcurrentJobs": 5})
    pool.queue.send(12)
    assert pool.wait_for_condition("ScalingLimited")["reason"] == "MaxConcurrentJobs"
    pool.wait_until_stable()
    pool.release("2")
    let_drains_end_until(pool, "2", 2)
    assert (pool.peak_pods, pool.queue.log().most_at_once) == (2, 4)


def test_restarting_a_child_deployment_does_not_double_its_pods(bed):
    pool = busy_pool(bed, "restarted", 2)
    (deployment,) = wait_until(
        lambda: [each for each in pool.deployments() if each.obj["spec"].get("paused")], "paused"
    )
    with pytest.raises(CommandFailed, match="paused"):
        bed.cluster.kubectl("rollout", "restart", f"deployment/{deployment.name}")
    deployment.patch({"spec": {"template": {"metadata": {"annotations": {"reloader": "now"}}}}})

    def undone():
        deployment.reload()
        return deployment.obj["spec"].get("paused") and "reloader" not in str(deployment.obj["spec"]["template"])

    wait_until(undone, "the edit has been undone")
    assert len(pool.pods_seen) == 2
