import json
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.integration.sources.brokers.sqs import DUMMY, Sqs
from workerpool.api.connection import Connection
from workerpool.api.sources import Source
from workerpool.sources import sqs as source
from workerpool.sources.endpoint import Network
from workerpool.sources.errors import SourceError
from workerpool.sources.http_link import SCHEMES
from workerpool.sources.reader import Context, open_reader
from workerpool.sources.sqs import identity
from workerpool.sources.sqs.services import services_of

NO_KEYS = {"accessKeyIdFrom": None, "secretAccessKeyFrom": None}


class LoopbackAllowed(Network):
    def permits(self, ip):
        return ip == "127.0.0.1"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Sqs.serve(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def aws(server, tmp_path, monkeypatch):
    for name, value in DUMMY.items():
        monkeypatch.setenv(name, value)
    identity._own_session.cache_clear()
    return Sqs(server, tmp_path)


def reader(aws, network=None, own_identity=False, **settings):
    spec = Source.model_validate({"sqs": aws.source(aws.server.port)["sqs"] | settings})
    return open_reader(spec, Context(network or Network(), aws.values, may_use_own_identity=own_identity))


async def read_once(aws, **settings):
    async with reader(aws, **settings) as read:
        return await read()


def policy(*actions, **more):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, **more}]})


def keys_of_user(aws, name, *actions):
    iam, user = aws.client("iam"), f"{name}-{aws.queue}"
    iam.create_user(UserName=user)
    iam.put_user_policy(UserName=user, PolicyName="p", PolicyDocument=policy(*actions, Resource="*"))
    key = iam.create_access_key(UserName=user)["AccessKey"]
    return {
        "accessKeyIdFrom": aws.secret(key["AccessKeyId"]),
        "secretAccessKeyFrom": aws.secret(key["SecretAccessKey"]),
    }


def reading_role(aws, namespace):
    iam, condition = aws.client("iam"), {"StringEquals": {"sts:ExternalId": namespace}}
    trust = policy("sts:AssumeRole", Principal={"AWS": "*"}, Condition=condition)
    arn = iam.create_role(RoleName=aws.queue, AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    iam.put_role_policy(
        RoleName=aws.queue, PolicyName="p", PolicyDocument=policy("sqs:GetQueueAttributes", Resource="*")
    )
    return arn


@contextmanager
def signatures_and_policies_enforced(aws):
    def allow_unchecked(calls):
        url = f"http://127.0.0.1:{aws.server.port}/moto-api/reset-auth"
        request = urllib.request.Request(url, calls, {"Content-Type": "text/plain"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    allow_unchecked(b"0")
    try:
        yield
    finally:
        allow_unchecked(b"inf")


async def test_a_queue_gives_its_counts_and_its_redrive_queues(aws):
    dead = aws.sqs.create_queue(QueueName=f"{aws.queue}-dead")["QueueUrl"]
    redrive = {"deadLetterTargetArn": f"arn:aws:sqs:us-east-1:123456789012:{aws.queue}-dead", "maxReceiveCount": 3}
    attributes = {"RedrivePolicy": json.dumps(redrive), "VisibilityTimeout": "600"}
    aws.sqs.set_queue_attributes(QueueUrl=aws.url, Attributes=attributes)
    aws.sqs.send_message(QueueUrl=dead, MessageBody="1")
    for delay in (0, 0, 0, 900):
        aws.send(1, delay)
    aws.sqs.receive_message(QueueUrl=aws.url)
    sample = await read_once(aws)
    assert (sample.waiting, sample.running, sample.dead_letters, sample.redelivery_seconds) == (2, 1, 1, 600)
    assert sample.most_jobs_at_once is None
    with pytest.raises(SourceError, match="does not exist"):
        await read_once(aws, url=f"{aws.url}-missing")


async def test_one_long_fifo_group_cannot_fill_the_pool(aws):
    attributes = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    url = aws.sqs.create_queue(QueueName=f"{aws.queue}.fifo", Attributes=attributes)["QueueUrl"]
    for job in range(20):
        aws.sqs.send_message(QueueUrl=url, MessageBody=str(job), MessageGroupId="one")
    aws.sqs.receive_message(QueueUrl=url)
    sample = await read_once(aws, url=url)
    assert (sample.waiting, sample.running, sample.most_jobs_at_once) == (19, 1, 4)


async def test_service_time_is_time_in_flight_over_cloudwatchs_deletions(aws, monkeypatch):
    now = int(time.time() // 60)
    for _ in range(3):
        aws.send(1)
        aws.sqs.receive_message(QueueUrl=aws.url, VisibilityTimeout=600)
    metric = {"MetricName": "NumberOfMessagesDeleted", "Dimensions": [{"Name": "QueueName", "Value": aws.queue}]}
    # The newest minutes are still filling up, and must not count.
    points = [metric | {"Timestamp": 60 * (now - ago), "Value": 9 if ago > 3 else 1} for ago in range(6)]
    aws.client("cloudwatch").put_metric_data(Namespace="AWS/SQS", MetricData=points)
    monkeypatch.setattr(source, "READ_EVERY_SECONDS", 0)
    monkeypatch.setattr(source, "EXTRAS_EVERY_SECONDS", 0)
    monkeypatch.setattr(source, "EXTRAS_TIMEOUT_SECONDS", 30)
    async with reader(aws) as read:
        for minute in range(now - 5, now + 1):
            monkeypatch.setattr(source, "_minute", lambda minute=minute: minute)
            for _ in range(6):
                sample = await read()
    assert sample.service_seconds == pytest.approx(3 * 60 / 9)


async def test_keys_and_roles_read_with_the_documented_policy_and_no_less(aws):
    reads, assumes = keys_of_user(aws, "a", "sqs:GetQueueAttributes"), keys_of_user(aws, "b", "sts:AssumeRole")
    role = {"roleArn": reading_role(aws, "team"), **assumes}
    aws.send(1)
    with signatures_and_policies_enforced(aws):
        assert (await read_once(aws, **reads)).waiting == 1
        assert (await read_once(aws, network=LoopbackAllowed("team"), **role)).waiting == 1
        forged = reads | {"secretAccessKeyFrom": aws.secret("wrong")}
        for settings in (assumes, forged, {"network": LoopbackAllowed("other-team"), **role}):
            with pytest.raises(SourceError) as failure:
                await read_once(aws, **settings)
            assert failure.value.reason == "AccessDenied"


@pytest.mark.parametrize("assumes_role", [False, True])
async def test_the_operators_identity_needs_a_grant_and_goes_only_to_aws(aws, monkeypatch, assumes_role):
    settings = NO_KEYS | ({"roleArn": reading_role(aws, "team")} if assumes_role else {})
    with pytest.raises(SourceError, match="only to AWS"):
        await read_once(aws, own_identity=True, **settings)
    monkeypatch.setattr(source, "services_of", lambda *given: replace(services_of(*given), are_aws=True))
    with pytest.raises(SourceError, match=r"cloudIdentity\.namespaces"):
        await read_once(aws, **settings)
    assert (await read_once(aws, own_identity=True, **settings)).waiting == 0


async def test_the_operators_own_pod_is_out_of_bounds(aws):
    with pytest.raises(SourceError, match="loopback"):
        await read_once(aws, network=Network("team"))


@pytest.mark.parametrize(
    ("origin", "sts"),
    [
        ("https://sqs.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com"),
        ("https://sqs.cn-north-1.amazonaws.com.cn", "sts.cn-north-1.amazonaws.com.cn"),
        ("https://vpce-1a-b2.sqs.us-gov-west-1.vpce.amazonaws.com", "sts.us-gov-west-1.amazonaws.com"),
        ("http://sqs.eu-west-1.amazonaws.com", None),
        ("https://sqs.eu-west-1.amazonaws.com:8443", None),
        ("https://sqs.s3-us-west-2.amazonaws.com", None),
        ("https://sqs.eu-west-1.amazonaws.com.example.com", None),
    ],
)
def test_only_awss_own_names_count_as_aws(origin, sts):
    """Nothing is sent: this only parses."""
    services = services_of(Context().endpoint(Connection(url=f"{origin}/123456789012/q"), SCHEMES), "s3-us-west-2")
    assert (services.sts.host if services.are_aws else None) == sts
