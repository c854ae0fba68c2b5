import pykube

from hack.testbed.pool import merged, worker_template
from hack.testbed.waiting import stays, wait_until


class Original:
    """A Deployment of example workers as someone's chart would render it, with a grace period far too short."""

    def __init__(self, bed, name, replicas):
        self.bed, self.name, self.queue = bed, name, bed.queue(name)
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": self.template("1")}
        self.deployment = bed.cluster.create(pykube.Deployment, name, spec=spec)

    def template(self, version):
        own = {"metadata": {"labels": {"app": self.name}}, "spec": {"terminationGracePeriodSeconds": 1}}
        return merged(worker_template(self.queue, version=version), own)

    def patch(self, **spec):
        self.deployment.patch({"spec": spec})

    @property
    def replicas(self):
        self.deployment.reload()
        return self.deployment.replicas

    def pods(self):
        pods = self.bed.cluster.objects(pykube.Pod).filter(selector=f"app={self.name},!workerpool.dev/pool")
        return [pod for pod in pods if pod.obj["status"]["phase"] not in ("Succeeded", "Failed")]

    def draining(self):
        return {
            pod.name for pod in self.pods() if "deletionTimestamp" in pod.metadata and pod.obj["status"].get("podIP")
        }

    def pods_made_by(self, replica_set):
        about = {"reason": "SuccessfulCreate", "involvedObject.name": replica_set}
        return len(self.bed.cluster.objects(pykube.Event).filter(field_selector=about))

    def pool(self, **spec):
        return self.bed.pool(self.name, self.queue, template=None, templateFrom={"deployment": self.name}, **spec)


def test_a_deployment_is_shadowed_taken_over_and_given_back_under_load(bed):
    original = Original(bed, "legacy", 3)
    queue = original.queue
    long_jobs = queue.send(2)
    wait_until(lambda: len(queue.log().unfinished) == 2, "the original runs the long jobs")
    with queue.steady(rate=0.3, seconds=2):
        pool = original.pool(paused=True, scaling={"minReplicas": 3, "maxReplicas": 3})
        wait_until(lambda: "Deployment legacy runs 3" in pool.status.get("explanation", ""), "the trial is shown")
        assert (pool.deployments(), original.deployment.metadata["generation"]) == ([], 1)

        pool.patch(paused=False)
        holders = {run.pod for run in queue.log().runs if run.job in long_jobs}
        wait_until(lambda: original.draining() & holders, "a pod with a long job is draining")
        within_budget = lambda: len(original.pods()) + len(pool.pods) <= 4  # noqa: E731
        stays(lambda: within_budget() and original.draining() & holders, "it outlives its own grace, in the budget")
        queue.finish(long_jobs)
        pool.wait_for_pods(3)
        pool.wait_until_stable()
        assert original.replicas == 0
        assert original.pods_made_by(min(holders).rpartition("-")[0]) == 3, "a spare could have taken a job"

        original.patch(template=original.template("2"))
        pool.wait_for_pods(3, version="2")

        pool.patch(paused=True)
        pool.wait_for_condition("Ready", saying="paused")
        original.patch(replicas=2)
        wait_until(lambda: sum(pod.ready for pod in original.pods()) == 2, "the original is back")
        pool.delete()
        pool.wait_for_pods(0)
    wait_until(lambda: not queue.log().unfinished, "every job that started has ended")
    runs = queue.log().runs
    assert len({run.job for run in runs}) == len(runs) > 2
    original.deployment.delete()


def test_a_missing_original_one_that_is_scaled_back_up_and_one_that_vanishes_are_each_reported(bed):
    pool = bed.pool(
        "contested", bed.queue("unused"), replicas=1, template=None, templateFrom={"deployment": "contested"}
    )
    assert pool.wait_for_condition("Stalled", saying="StatefulSet")["reason"] == "OriginalNotFound"
    original = Original(bed, "contested", 1)
    wait_until(lambda: original.replicas == 0, "the original has been drained")

    original.patch(replicas=2)
    assert pool.wait_for_condition("Stalled", saying="remove its HPA")["reason"] == "OriginalScaledUp"
    stays(lambda: original.replicas == 2, "the pool does not fight", seconds=3)

    original.deployment.delete(propagation_policy="Background")
    wait_until(lambda: "OriginalGone" in {event["reason"] for event in pool.events()}, "its loss is reported")
    pool.patch(replicas=2)
    pool.wait_for_pods(2, version="1")
    pool.wait_for_condition("Ready")
