"""KEDA's triggers for RabbitMQ, SQS, Kafka, Temporal and Prometheus."""

import re
from urllib.parse import quote, unquote

from workerpool.adoption.environment import Value
from workerpool.adoption.keda import connections
from workerpool.adoption.keda.connections import address_of, present, split_list, url_block
from workerpool.adoption.keda.redis import note_celery_acks
from workerpool.adoption.keda.resources import NoSourceError
from workerpool.adoption.keda.trigger import Trigger
from workerpool.api.names import Json

_SASL = {"plaintext": "PLAIN", "scram_sha256": "SCRAM-SHA-256", "scram_sha512": "SCRAM-SHA-512"}
_NOT_A_COUNT = re.compile(r"\b(i?rate|increase|delta|deriv|histogram_quantile)\s*\(|_seconds|latency")


def rabbitmq(trigger: Trigger) -> Json:
    trigger.refuse("useRegex")
    host, vhost = address_of(trigger, "host"), trigger.text("vhostName")
    over_http = (trigger.text("protocol") == "http") or (host.text or "").startswith("http")
    # KEDA takes the last part of an HTTP address's path for the virtual host.
    management = re.fullmatch(r"(https?://)(.*@)?([^/@]+(?:/[^@]*)?)/([^/@]+)", host.text or "")
    extra: Json = {}
    if management:
        scheme, login, place, last = management.groups("")
        vhost = vhost or unquote(last)
        if host.kind:
            extra["managementUrl"] = trigger.spelt_out(Value(scheme + place, host.kind, host.name), "the address")
        else:
            host = Value(scheme + login + place)
    elif over_http and host.text is None:
        trigger.notes.guessed.append(f"the URL in {host.name} has no path. If it has, set vhost and managementUrl")
    if not over_http:
        trigger.notes.guessed.append("the management API is on port 15672 (15671 with TLS): else set managementUrl")
    block = url_block(trigger, host, "amqp") | connections.login(trigger)
    block |= connections.tls(trigger, on=trigger.is_on("tls")) | extra | {"queues": [trigger.required("queueName")]}
    if trigger.around.worker.framework != "celery":
        return {"rabbitmq": present(block | {"vhost": vhost})}
    if over_http or (vhost and "url" not in block):
        trigger.notes.to_do.append("the broker does not show Celery's running tasks: use the celery source, over AMQP")
        return {"rabbitmq": present(block | {"vhost": vhost})}
    if vhost:
        block["url"] = "/".join([*block["url"].split("/")[:3], quote(vhost, safe="")])
    note_celery_acks(trigger)
    return {"celery": block}


def sqs(trigger: Trigger) -> Json:
    queue, endpoint = address_of(trigger, "queueURL"), trigger.text("awsEndpoint")
    if queue.text is not None and "://" not in queue.text:
        raise NoSourceError("queueURL is only a name: write the queue's whole URL there")
    if endpoint:
        path = trigger.spelt_out(queue, "queueURL").split("/")[3:]
        queue = Value("/".join([endpoint.rstrip("/"), *path]))
    keys = present(
        {
            "accessKeyIdFrom": trigger.reference("awsAccessKeyID", "awsAccessKeyId"),
            "secretAccessKeyFrom": trigger.reference("awsSecretAccessKey"),
            "sessionTokenFrom": trigger.reference("awsSessionToken"),
        }
    )
    role = trigger.identity.role_arn or trigger.text("awsRoleArn")
    if not keys:
        trigger.notes.to_do.append(
            "give the operator a cloud identity that may read the queue, and list this namespace in the chart's "
            "cloudIdentity.namespaces"
        )
    if role:
        trigger.notes.to_do.append(f"let the operator assume {role}, with the pool's namespace as the external id")
    trigger.notes.guessed.append(
        "the pool may ask CloudWatch, which AWS bills, once a minute: else set cloudWatch: false"
    )
    return {"sqs": url_block(trigger, queue) | present({"region": trigger.text("awsRegion"), "roleArn": role}) | keys}


def kafka(trigger: Trigger) -> Json:
    trigger.refuse("partitionLimitation")
    server, others = connections.host_and_others(trigger, address_of(trigger, "bootstrapServers"))
    block = url_block(trigger, server, "kafka") | connections.tls(trigger, on=trigger.is_on("tls"))
    sasl = trigger.text("sasl") or "none"
    if sasl != "none":
        if sasl not in _SASL:
            raise NoSourceError(f"the Kafka source cannot log in with {sasl}")
        block |= connections.login(trigger) | {"saslMechanism": _SASL[sasl]}
    settings = {
        "otherBrokers": others,
        "topics": split_list(trigger.required("topic")),
        "group": trigger.required("consumerGroup"),
        "offsetReset": trigger.text("offsetResetPolicy") or "latest",
    }
    return {"kafka": block | present(settings)}


def temporal(trigger: Trigger) -> Json:
    trigger.refuse("buildId", "workerDeploymentName", "workerDeploymentBuildId", "tlsServerName")
    api_key, task_types = trigger.reference("apiKey"), trigger.text("queueTypes")
    secure = bool(connections.certificates(trigger)) | (trigger.is_on("enableTLS", default=True) and bool(api_key))
    settings = {
        "taskQueue": trigger.required("taskQueue"),
        "namespace": trigger.text("namespace"),
        "taskTypes": split_list(task_types) if task_types else None,
        "apiKeyFrom": api_key,
    }
    block = url_block(trigger, address_of(trigger, "endpoint"), "grpc") | connections.tls(trigger, on=secure)
    return {"temporal": block | present(settings)}


def prometheus(trigger: Trigger) -> Json:
    trigger.refuse("queryParameters", "namespace", "awsRegion")
    query = trigger.required("query")
    if _NOT_A_COUNT.search(query):
        raise NoSourceError("the query gives a rate or a time, and the Prometheus source needs a number of jobs")
    block = url_block(trigger, address_of(trigger, "serverAddress"), "http")
    block |= connections.tls(trigger, on=bool(connections.certificates(trigger)))
    for mode in split_list(trigger.text("authModes", "authMode") or "tls"):
        if mode == "basic":
            block |= connections.login(trigger)
        elif mode == "bearer":
            block["bearerTokenFrom"] = trigger.reference("bearerToken", "token")
        elif mode != "tls":
            raise NoSourceError(f"the Prometheus source cannot log in with {mode}")
    if headers := trigger.text("customHeaders"):
        if not (tenant := re.fullmatch(r"(?i)X-Scope-OrgID\s*=\s*([^,]+)", headers)):
            raise NoSourceError("of customHeaders, the Prometheus source sends only X-Scope-OrgID")
        block["tenant"] = tenant[1]
    trigger.notes.guessed.append(
        "the query counts jobs, waiting and running. If it leaves out the running, add queries.running"
    )
    trigger.notes.dropped.append("an empty result as zero: the pool holds its size. For zero, add `or vector(0)`")
    return {"prometheus": present(block) | {"queries": {"waiting": query}}}
