import pykube
import requests

from hack.testbed.broker import run_redis
from hack.testbed.jobs import Queue
from hack.testbed.pool import WorkerPool, pool_manifest
from hack.testbed.waiting import stays, wait_until

GRACE = {"spec": {"terminationGracePeriodSeconds": 60}}
REFUSED = [
    ({"drain": None}, "spec.drain: Required"),
    ({"drain": {"timeout": 600}}, "write a duration with a unit"),
    ({"drain": {"timeout": "10 minutes"}}, "write a duration with a unit"),
    ({"scaling": {"targetWait": "0s"}}, "above zero"),
    ({"scaling": {"minReplicas": 9}}, "lower the first or raise the second"),
    ({"concurrency": 4, "scaling": {"maxConcurrentJobs": 3}}, "raise it, or lower concurrency"),
    ({"rollout": {"maxSurge": "a few"}}, "or a percentage"),
    ({"source": None}, "or set replicas"),
    ({"source": {"redisStreams": None}}, "exactly one kind"),
    ({"source": {"redisStreams": {"urlFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}}}, "one of url and urlFrom"),
    ({"template": None, "templateFrom": {"statefulSet": "workers"}}, "a StatefulSet cannot be taken over"),
    ({"templateFrom": {"deployment": "workers"}}, "one of template and templateFrom"),
    ({"template": GRACE}, "remove terminationGracePeriodSeconds and set drain.timeout"),
    ({"template": {"spec": {"containers": []}}}, "add the worker's container"),
    ({"template": {"spec": {"nodeSelectr": {}}}}, 'unknown field "spec.template.spec.nodeSelectr"'),
]


def refusal(bed, name, spec):
    response = bed.cluster.api.post(
        url="workerpools",
        version=WorkerPool.version,
        namespace=bed.cluster.namespace,
        params={"dryRun": "All", "fieldValidation": "Strict"},
        json=pool_manifest(name, Queue(bed.broker, "jobs"), **spec),
    )
    return "accepted" if response.status_code == requests.codes.created else response.json()["message"]


def test_a_bad_spec_is_refused_at_apply_time_with_its_fix(bed):
    for spec, advice in REFUSED:
        assert advice in refusal(bed, "bad", spec)
    assert "shorten the name to 52" in refusal(bed, "n" * 53, {})
    fractional = {"containers": [{"name": "w", "image": "w", "resources": {"requests": {"cpu": 0.5}}}]}
    assert refusal(bed, "n" * 52, {"template": {"spec": fractional}}) == "accepted"


def test_a_rejected_template_leaves_the_workers_running_and_scaling(bed):
    pool = bed.pool("rejected")
    pool.queue.send(1)
    workers = pool.wait_for_pods(1)
    pool.release("2", volumeMounts=[{"name": "missing", "mountPath": "/data"}])
    assert pool.wait_for_condition("Stalled", saying="volumeMounts")["reason"] == "TemplateRejected"
    pool.queue.send(1)
    assert pool.wait_for_pods(2, version="1") > workers


def test_someone_elses_deployment_of_the_same_name_is_left_alone(bed):
    pool = bed.pool("clash", paused=True)
    revision = wait_until(lambda: pool.status.get("updateRevision"), "the revision is known")
    template = pool.get().obj["spec"]["template"] | {"metadata": {"labels": {"app": "theirs"}}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "theirs"}}, "template": template}
    theirs = bed.cluster.create(pykube.Deployment, f"clash-{revision}", spec=spec)
    pool.patch(paused=False, replicas=1)
    assert pool.wait_for_condition("Stalled", saying="is not this pool's")["reason"] == "NameTaken"
    theirs.reload()
    assert theirs.metadata["generation"] == 1
    theirs.delete()
    pool.wait_for_pods(1)


def test_each_fault_in_a_source_is_named_while_the_workers_and_the_neighbours_carry_on(bed):
    neighbour, pool = bed.pool("neighbour"), bed.pool("faults")
    pool.queue.send(2)
    workers = pool.wait_for_pods(2)
    bed.broker.client.execute_command("ACL", "SETUSER", "reader", "on", ">right", "~*", "+@read", "+time")

    def expect(reason, words):
        assert pool.wait_for_condition("SourceReachable", "False", saying=words)["reason"] == reason

    password = {"secretKeyRef": {"name": "faults", "key": "password"}}
    pool.patch(source={"redisStreams": {"url": "redis://reader@redis", "passwordFrom": password}})
    expect("SecretMissing", 'Secret "faults" does not exist')
    secret = bed.cluster.create(pykube.Secret, "faults", stringData={"password": "hunter2"})
    expect("AccessDenied", "refused the user name or password")
    secret.patch({"stringData": {"password": "right\n"}})
    pool.wait_for_condition("SourceReachable")
    pool.patch(source={"redisStreams": {"streams": ["typo"]}})
    expect("QueueMissing", 'stream "typo" does not exist')

    neighbour.queue.send(1, seconds=0.1)
    neighbour.wait_for_done_jobs(1)
    assert pool.serving == pool.pods_seen == workers
    assert "hunter2" not in bed.describe()


def test_a_dead_broker_holds_the_size(bed):
    with run_redis(bed.cluster, "doomed") as broker:
        queue = Queue(broker, "jobs")
        queue.create()
        pool = bed.pool("blind", queue)
        queue.send(3)
        workers = pool.wait_for_pods(3)
        broker.kill()
        assert pool.wait_for_condition("SourceReachable", "False")["reason"] in ("Unreachable", "TimedOut")
        assert pool.condition("Ready")["reason"] == "SourceUnreachable"
        stays(lambda: pool.serving == workers, "the size holds", seconds=20)
