"""A ScaledObject's triggers, as one source and its schedules."""

from collections.abc import Callable

from workerpool.adoption.keda import brokers, cron, postgres, redis
from workerpool.adoption.keda.resources import NoSourceError, ScaledObject
from workerpool.adoption.keda.trigger import Surroundings, Trigger
from workerpool.api.names import Json

_SOURCE_OF: dict[str, Callable[[Trigger], Json]] = {
    **dict.fromkeys(("redis", "redis-cluster", "redis-sentinel"), redis.a_list),
    **dict.fromkeys(("redis-streams", "redis-cluster-streams", "redis-sentinel-streams"), redis.streams),
    **dict.fromkeys(("kafka", "apache-kafka"), brokers.kafka),
    "rabbitmq": brokers.rabbitmq,
    "aws-sqs-queue": brokers.sqs,
    "temporal": brokers.temporal,
    "prometheus": brokers.prometheus,
    "postgresql": postgres.postgresql,
}
_LISTS = ("queues", "streams", "topics")
_WHY_NOT = {
    "pollingInterval": "the pool reads its queue all the time",
    "cooldownPeriod": "the pool shrinks as pods stay idle",
    "initialCooldownPeriod": "the pool shrinks as pods stay idle",
    "fallback": "the pool holds its size while the queue cannot be read",
}


def sized_by_the_pool(scaled: ScaledObject, around: Surroundings) -> tuple[Json, Json]:
    """`spec.source`, and `spec.scaling` without its maximum."""
    source: Json = {}
    schedules: list[Json] = []
    notes = around.notes
    for spec in scaled.triggers:
        if spec.type in ("cpu", "memory"):
            notes.dropped.append(f"the {spec.type} trigger: the pool is sized by its queue")
            continue
        if spec.type != "cron" and spec.type not in _SOURCE_OF:
            raise NoSourceError(f"there is no source for the {spec.type} trigger")
        trigger = Trigger(spec, around)
        if spec.type == "cron":
            schedules += [each for each in cron.schedules(trigger) if each["minReplicas"]]
        else:
            source = _joined(source, _SOURCE_OF[spec.type](trigger))
        trigger.report_the_rest()
    if not source:
        raise NoSourceError("no trigger reads a queue")
    for name, value in scaled.others.items():
        nested = name == "advanced" and isinstance(value, dict)
        parts = [f"{name}.{part}" for part in value if value[part]] if nested else [name]
        notes.dropped += [f"{part}: {_WHY_NOT.get(name, 'the pool sizes itself, with no HPA')}" for part in parts]
    fewest = scaled.min_replica_count
    if "sidekiq" in source and not fewest:
        notes.guessed.append("one pod stays, as Sidekiq's workers also run periodic jobs. For none, set minReplicas: 0")
    if scaled.idle_replica_count is not None and fewest:
        notes.dropped.append(f"idleReplicaCount: the pool keeps minReplicas, {fewest}, when idle too. Remove it for 0")
    return source, {name: value for name, value in (("minReplicas", fewest), ("schedules", schedules)) if value}


def _joined(first: Json, second: Json) -> Json:
    """Triggers that differ only in their queue are one source."""
    if not first:
        return second
    ((kind, settings),) = first.items()
    more = second.get(kind, {})
    if not more or any(settings.get(key) != more.get(key) for key in {*settings, *more} - {*_LISTS}):
        raise NoSourceError("the triggers differ in more than their queue, and a pool has one source")
    lists = {
        key: list(dict.fromkeys([*settings[key], *more[key]])) for key in _LISTS if key in settings and key in more
    }
    return {kind: {key: value for key, value in settings.items() if key not in _LISTS} | lists}
