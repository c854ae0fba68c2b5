"""KEDA's six Redis triggers."""

import re

from workerpool.adoption.environment import Value
from workerpool.adoption.keda import connections
from workerpool.adoption.keda.connections import present
from workerpool.adoption.keda.resources import NoSourceError
from workerpool.adoption.keda.trigger import Trigger
from workerpool.api.names import Json

_CELERY_PRIORITY = re.compile("\x06\x16[0-9]$")


def streams(trigger: Trigger) -> Json:
    if not (group := trigger.text("consumerGroup")):
        raise NoSourceError("the trigger has no consumerGroup, and the pool reads a stream through its group")
    return {"redisStreams": _connection(trigger) | {"streams": [trigger.required("stream")], "group": group}}


def a_list(trigger: Trigger) -> Json:
    name = trigger.required("listName")
    kind, queues = _framework_of(name, trigger.around.worker.framework)
    trigger.notes.guessed.append(f"the list {name} is a queue of the {kind} source")
    if kind == "celery":
        note_celery_acks(trigger)
    return {kind: _connection(trigger) | present(queues)}


def note_celery_acks(trigger: Trigger) -> None:
    trigger.notes.guessed.append("Celery acknowledges early: set acksLate if the workers set task_acks_late")


def _framework_of(key: str, worker: str | None) -> tuple[str, Json]:
    if found := re.fullmatch(r"(.+):([^:]+):(wait|active|paused)", key):
        return "bullmq", {"queues": [found[2]], "prefix": None if found[1] == "bull" else found[1]}
    if found := re.fullmatch(r"rq:queue:(.+)", key):
        return "rq", {"queues": [found[1]]}
    queue = _CELERY_PRIORITY.sub("", key)
    if worker == "celery" or queue == "celery":
        return "celery", {"queues": [queue]}
    found = re.fullmatch(r"(?:(.+?):)?queue:(.+)", key)
    if found and (worker == "sidekiq" or found[1] != "resque"):
        return "sidekiq", {"queues": [found[2]], "namespace": found[1]}
    raise NoSourceError(f"the list {key} does not look like a queue of BullMQ, Sidekiq, RQ or Celery")


def _connection(trigger: Trigger) -> Json:
    address, others = connections.host_and_others(trigger, _addresses(trigger))
    if (database := trigger.text("databaseIndex") or "0") != "0":
        address = Value(f"{connections.without_login(trigger, address)}/{database}")
    block = connections.url_block(trigger, address, "redis") | connections.login(trigger)
    if "sentinel" in trigger.type:
        sentinel = {
            "masterName": trigger.required("sentinelMaster"),
            "addresses": others,
            "usernameFrom": trigger.reference("sentinelUsername"),
            "passwordFrom": trigger.reference("sentinelPassword"),
        }
        block["sentinel"] = present(sentinel)
    elif others:
        trigger.notes.dropped.append(f"{', '.join(others)}: the pool finds the cluster's other nodes from the first")
    return block | connections.tls(trigger, on=trigger.is_on("enableTLS") | trigger.is_on("tls"))


def _addresses(trigger: Trigger) -> Value:
    if address := trigger.value("address", "addresses"):
        return address
    host, ports = connections.address_of(trigger, "host", "hosts"), trigger.required("port", "ports")
    hosts, numbers = connections.split_list(connections.without_login(trigger, host)), connections.split_list(ports)
    if len(hosts) != len(numbers):
        raise NoSourceError("the trigger's hosts and ports differ in number")
    return Value(",".join(f"{each}:{port}" for each, port in zip(hosts, numbers, strict=True)))
