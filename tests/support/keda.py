"""KEDA set-ups, each with the source that it should become."""

import copy
from dataclasses import dataclass, field


def secret(name, key):
    return {"secretKeyRef": {"name": name, "key": key}}


def manifest(kind, name, **fields):
    versions = {"Deployment": "apps/v1", "Secret": "v1", "ConfigMap": "v1"}
    return {"apiVersion": versions.get(kind, "keda.sh/v1alpha1"), "kind": kind, "metadata": {"name": name}, **fields}


def trigger(type, **metadata):
    return {"type": type, "metadata": metadata}


@dataclass
class Setup:
    triggers: list
    source: dict | str
    """Or words from the reason why KEDA goes on sizing the pool."""
    container: dict = field(default_factory=dict)
    auth: tuple = ()
    """Parameters that a TriggerAuthentication takes from the Secret `auth`."""
    more: list = field(default_factory=list)

    def objects(self, name="worker", **scaled):
        container = {"name": "worker", "image": "example.com/worker:1"} | self.container
        template = {"metadata": {"labels": {"app": name}, "annotations": None}, "spec": {"containers": [container]}}
        reference = {"authenticationRef": {"name": name}} if self.auth else {}
        triggers = [each | reference for each in self.triggers]
        parameters = [{"parameter": each, "name": "auth", "key": each} for each in self.auth]
        spec = {"scaleTargetRef": {"name": name}, "maxReplicaCount": 20, "triggers": triggers} | scaled
        objects = [
            manifest("Deployment", name, spec={"selector": {"matchLabels": {"app": name}}, "template": template}),
            manifest("ScaledObject", name, spec=spec),
            manifest("TriggerAuthentication", name, spec={"secretTargetRef": parameters}),
        ]
        return copy.deepcopy([*objects, *self.more])


def auth(key):
    return secret("auth", key)


REDIS = {"url": "redis://redis:6379"}
PASSWORD = {"name": "PASSWORD", "valueFrom": secret("broker", "password")}
SQS = "https://sqs.eu-west-1.amazonaws.com/123456789012/jobs"
STREAM = trigger("redis-streams", address="redis:6379", stream="jobs", consumerGroup="workers", lagCount="5")
STREAM_SOURCE = {"redisStreams": REDIS | {"streams": ["jobs"], "group": "workers"}}
AIRFLOW = (
    "SELECT ceil(COUNT(*)::decimal / 16)\nFROM task_instance "
    "WHERE (state='running' OR state='queued') AND queue IN ('default', 'etl');"
)


def redis_list(name, **more):
    return trigger("redis", address="redis:6379", listName=name, **more)


def postgres(query):
    return trigger("postgresql", query=query, targetQueryValue="1")


SETUPS = {
    "streams": Setup([STREAM], STREAM_SOURCE),
    "streams-on-cluster": Setup(
        [
            trigger(
                "redis-cluster-streams",
                hosts="a, b",
                ports="7000,7001",
                stream="s",
                consumerGroup="g",
                enableTLS="true",
            )
        ],
        {"redisStreams": {"url": "redis://a:7000", "tls": {}, "streams": ["s"], "group": "g"}},
    ),
    "bullmq-through-env": Setup(
        [
            trigger("redis", addressFromEnv="REDIS", passwordFromEnv="PASSWORD", listName=f"{{app}}:{queue}:{state}")
            for queue in ("mail", "sms")
            for state in ("wait", "active")
        ],
        {
            "bullmq": REDIS
            | {"passwordFrom": secret("broker", "password"), "queues": ["mail", "sms"], "prefix": "{app}"}
        },
        container={"env": [{"name": "HOST", "value": "redis"}, {"name": "REDIS", "value": "$(HOST):6379"}, PASSWORD]},
    ),
    "sidekiq-on-sentinel": Setup(
        [
            trigger(
                "redis-sentinel",
                addresses="a:26379,b:26379",
                sentinelMaster="main",
                listName="shop:queue:low",
                databaseIndex="2",
            )
        ],
        {
            "sidekiq": {
                "url": "redis://a:26379/2",
                "passwordFrom": auth("password"),
                "sentinel": {"masterName": "main", "addresses": ["b:26379"], "passwordFrom": auth("sentinelPassword")},
                "queues": ["low"],
                "namespace": "shop",
            }
        },
        auth=("password", "sentinelPassword"),
    ),
    "rq-through-env-from": Setup(
        [trigger("redis", addressFromEnv="APP_REDIS", passwordFromEnv="PASSWORD", listName="rq:queue:default")],
        {
            "rq": {
                "urlFrom": {"configMapKeyRef": {"name": "settings", "key": "REDIS"}},
                "passwordFrom": secret("unseen", "PASSWORD"),
                "queues": ["default"],
            }
        },
        container={
            "envFrom": [{"secretRef": {"name": "unseen"}}, {"prefix": "APP_", "configMapRef": {"name": "settings"}}]
        },
        more=[manifest("ConfigMap", "settings", data={"REDIS": "redis:6379"})],
    ),
    "celery-on-redis": Setup(
        [redis_list("video"), redis_list("video\x06\x163")],
        {"celery": REDIS | {"queues": ["video"]}},
        container={"command": ["celery", "-A", "app", "worker"]},
    ),
    "celery-on-rabbitmq": Setup(
        [trigger("rabbitmq", hostFromEnv="BROKER", queueName="celery", vhostName="a/b", mode="QueueLength", value="4")],
        {
            "celery": {
                "url": "amqp://rabbit:5672/a%2Fb",
                "usernameFrom": secret("worker-source", "username"),
                "passwordFrom": secret("broker", "password"),
                "queues": ["celery"],
            }
        },
        container={
            "args": ["python", "-m", "celery", "worker"],
            "env": [PASSWORD, {"name": "BROKER", "value": "amqp://app:$(PASSWORD)@rabbit:5672/"}],
        },
    ),
    "rabbitmq-over-http": Setup(
        [trigger("rabbitmq", queueName="jobs", protocol="http")],
        {
            "rabbitmq": {
                "urlFrom": auth("host"),
                "managementUrl": "http://rabbit:15672",
                "vhost": "shop",
                "queues": ["jobs"],
            }
        },
        auth=("host",),
        more=[manifest("Secret", "auth", stringData={"host": "http://app:hunter2@rabbit:15672/shop"})],
    ),
    "sqs": Setup(
        [trigger("aws-sqs-queue", queueURL=SQS, awsRegion="eu-west-1", queueLength="5")],
        {
            "sqs": {
                "url": SQS,
                "region": "eu-west-1",
                "accessKeyIdFrom": auth("awsAccessKeyID"),
                "secretAccessKeyFrom": auth("awsSecretAccessKey"),
            }
        },
        auth=("awsAccessKeyID", "awsSecretAccessKey"),
    ),
    "postgres-table": Setup(
        [postgres(AIRFLOW)],
        {
            "postgres": {
                "urlFrom": auth("connection"),
                "table": {
                    "name": "task_instance",
                    "stateColumn": "state",
                    "waitingStates": ["queued"],
                    "runningStates": ["running"],
                    "queueColumn": "queue",
                },
                "queues": ["default", "etl"],
            }
        },
        auth=("connection",),
    ),
    "postgres-library": Setup(
        [
            trigger(
                "postgresql",
                host="db",
                port="5432",
                dbName="app",
                sslmode="require",
                query="select count(*) from pgboss.job where name = 'mail' and state < 'completed'",
            )
        ],
        {
            "postgres": {
                "url": "postgresql://db:5432/app?sslmode=require",
                "usernameFrom": auth("userName"),
                "passwordFrom": auth("password"),
                "schemaName": "pgboss",
                "preset": "pgBoss",
                "queues": ["mail"],
            }
        },
        auth=("userName", "password"),
    ),
    "kafka": Setup(
        [
            trigger(
                "kafka",
                bootstrapServers="a:9093,b:9093",
                consumerGroup="g",
                topic="t",
                sasl="scram_sha512",
                tls="enable",
            )
        ],
        {
            "kafka": {
                "url": "kafka://a:9093",
                "otherBrokers": ["b:9093"],
                "tls": {"caFrom": auth("ca")},
                "usernameFrom": auth("username"),
                "passwordFrom": auth("password"),
                "saslMechanism": "SCRAM-SHA-512",
                "topics": ["t"],
                "group": "g",
                "offsetReset": "latest",
            }
        },
        auth=("username", "password", "ca"),
    ),
    "temporal": Setup(
        [trigger("temporal", endpoint="temporal:7233", namespace="n", taskQueue="1e3", queueTypes="activity")],
        {
            "temporal": {
                "url": "grpc://temporal:7233",
                "tls": {},
                "apiKeyFrom": auth("apiKey"),
                "namespace": "n",
                "taskQueue": "1e3",
                "taskTypes": ["activity"],
            }
        },
        auth=("apiKey",),
    ),
    "prometheus": Setup(
        [
            trigger(
                "prometheus",
                serverAddress="http://mimir",
                query="sum(jobs)",
                authModes="bearer",
                customHeaders="X-Scope-OrgID=a",
            )
        ],
        {
            "prometheus": {
                "url": "http://mimir",
                "bearerTokenFrom": auth("bearerToken"),
                "tenant": "a",
                "queries": {"waiting": "sum(jobs)"},
            }
        },
        auth=("bearerToken",),
    ),
    "cron": Setup(
        [
            STREAM,
            trigger("cron", start="0 18 * * 1-5", end="30 6 * * 1-5", timezone="Europe/Oslo", desiredReplicas="4"),
        ],
        STREAM_SOURCE,
    ),
    "unknown-trigger": Setup([trigger("gcp-pubsub", subscriptionName="jobs")], "no source for the gcp-pubsub"),
    "plain-list": Setup([redis_list("jobs")], "does not look like a queue"),
    "two-brokers": Setup([STREAM, redis_list("celery")], "a pool has one source"),
    "regex": Setup([trigger("rabbitmq", host="http://rabbit", queueName="a.*", useRegex="true")], "useRegex"),
    "latency": Setup([trigger("prometheus", serverAddress="http://p", query="max(queue_latency)")], "a rate or a time"),
    "join": Setup([postgres("SELECT count(*) FROM a JOIN b USING (id)")], "put it in a view", auth=("connection",)),
    "or-before-and": Setup(
        [postgres("SELECT count(*) FROM a WHERE state='x' OR state='y' AND queue='q'")], "view", auth=("connection",)
    ),
    "hidden-topic": Setup(
        [trigger("kafka", bootstrapServers="a:9092", consumerGroup="g", topicFromEnv="PASSWORD")],
        "is in Secret broker: add that",
        container={"env": [PASSWORD]},
    ),
}
