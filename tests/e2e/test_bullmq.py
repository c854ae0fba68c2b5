from hack.images import image
from hack.testbed.jobs import UNTIL_FINISHED, Queue
from hack.testbed.waiting import wait_until
from tests.integration.sources.brokers.bullmq import producer

NAME = "bullmq"


def template(bed, version):
    env = {"REDIS_URL": bed.broker.url, "QUEUE": NAME, "VERSION": version}
    worker = {
        "name": "worker",
        "image": image("tests/e2e/workers/bullmq"),
        "imagePullPolicy": "Never",
        "env": [{"name": name, "value": value} for name, value in env.items()],
    }
    return {"spec": {"automountServiceAccountToken": False, "containers": [worker]}}


def test_a_scale_down_and_a_release_interrupt_no_bullmq_job(bed):
    queue = Queue(bed.broker, NAME)
    jobs = producer(f"redis://127.0.0.1:{bed.broker.client.get_connection_kwargs()['port']}", NAME)
    sent = [jobs.ask(["add", {"seconds": UNTIL_FINISHED}, {"removeOnComplete": True}]) for _ in range(4)]
    pool = bed.pool(
        NAME,
        queue,
        source={"redisStreams": None, "bullmq": {"url": bed.broker.url, "queues": [NAME]}},
        scaling={"maxReplicas": 4},
        template=template(bed, "1"),
    )
    pool.wait_for_running_jobs(4)
    pool.wait_until_stable()

    queue.finish(sent[:2])
    two_left = {"waiting": 0, "running": 2}  # Status may still be from when the second job started.
    wait_until(lambda: two_left.items() <= pool.status["load"].items(), "the operator sees that two pods are idle")
    pool.patch(scaling={"minReplicas": 2, "maxReplicas": 2})
    assert pool.wait_for_pods(2) == {run.pod for run in queue.log().unfinished}
    assert not queue.log().stopped_while_busy

    pool.patch(template=template(bed, "2"))
    wait_until(lambda: queue.log().stopped_while_busy, "a busy pod has been told to stop")
    queue.finish(sent[2:])
    sent += [jobs.ask(["add", {"seconds": 3}]) for _ in range(4)]
    pool.wait_for_pods(2, version="2")
    pool.wait_until_stable()
    pool.wait_for_done_jobs(len(sent))

    assert sorted(run.job for run in queue.log().runs) == sorted(sent)
    assert pool.condition("DrainHealthy")["status"] == "True"
