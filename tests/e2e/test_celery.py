from dataclasses import dataclass, field

import celery

from hack.images import image
from hack.testbed.jobs import UNTIL_FINISHED, Queue
from hack.testbed.pool import pool_manifest
from hack.testbed.waiting import wait_until


@dataclass(frozen=True)
class Tasks(Queue):
    sent: list[str] = field(default_factory=list)

    def send(self, jobs, seconds=UNTIL_FINISHED):
        port = self.broker.client.get_connection_kwargs()["port"]
        with celery.Celery(broker=f"redis://127.0.0.1:{port}", set_as_current=False) as app:
            self.sent.extend(app.send_task("work", [seconds], queue=self.stream).id for _ in range(jobs))
        return self.sent[-jobs:]

    def finish_all(self):
        self.finish(self.sent)


def template(tasks, version):
    env = {"BROKER_URL": tasks.broker.url, "LOG_URL": tasks.broker.url, "QUEUE": tasks.stream, "VERSION": version}
    worker = {
        "name": "worker",
        "image": image("tests/e2e/workers/celery"),
        "imagePullPolicy": "Never",
        "env": [{"name": name, "value": value} for name, value in env.items()],
    }
    return {"spec": {"automountServiceAccountToken": False, "containers": [worker]}}


def test_a_scale_down_and_a_release_interrupt_no_celery_task_under_early_acks(bed):
    tasks = Tasks(bed.broker, "celery-tasks")
    source = {"redisStreams": None, "celery": {"url": bed.broker.url, "queues": [tasks.stream]}}
    spec = {"source": source, "template": template(tasks, "1"), "scaling": {"maxReplicas": 2}}
    pool = bed.create(pool_manifest("celery", tasks, **spec), tasks)

    tasks.send(1)
    pool.wait_for_running_jobs(1)
    (first,) = pool.wait_for_pods(1)
    # The busy worker prefetches four of these. They wait, so the pool grows, and a new pod gets the fifth.
    long = tasks.send(5)[-1]
    pool.wait_for_running_jobs(2)
    (second,) = {run.pod for run in tasks.log().runs} - {first}
    tasks.finish(job for job in tasks.sent if job != long)
    # Redis now shows nothing at all, and a ReplicaSet left to itself would remove the newer pod.
    assert pool.wait_for_pods(1) == {second}
    assert tasks.log().stopped_while_busy == set()

    # The old pod prefetches this one, so the new pods are not to blame for leaving it.
    tasks.send(1, seconds=0.1)
    wait_until(lambda: pool.status["load"]["waiting"] == 1, "the prefetched task waits")
    pool.patch(template=template(tasks, "2"))
    wait_until(lambda: second in tasks.log().sigterms, "the busy pod is told to stop")
    assert second in pool.draining
    tasks.finish([long])
    wait_until(lambda: second not in {pod.name for pod in pool.pods}, "it has drained")
    pool.wait_until_stable()
    pool.wait_for_done_jobs(len(tasks.sent))

    log = tasks.log()
    assert (sorted(run.job for run in log.runs), log.unfinished) == (sorted(tasks.sent), [])
    assert (log.stopped_while_busy, log.runs[-1].version) == ({second}, "2")
    assert pool.condition("DrainHealthy")["status"] == "True"
