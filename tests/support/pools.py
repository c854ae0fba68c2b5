"""Specs and observed objects with sensible defaults."""

from workerpool.api.spec import Spec
from workerpool.fleet.observe import SeenPod
from workerpool.fleet.state import Pod

TEMPLATE = {"spec": {"containers": [{"name": "worker", "image": "example.com/reports:1.4"}]}}


def spec_body(**fields):
    body = {
        "source": {"redisStreams": {"url": "redis://redis:6379", "streams": ["reports"], "group": "workers"}},
        "scaling": {"maxReplicas": 10},
        "drain": {"timeout": "10m"},
        "template": TEMPLATE,
    } | fields
    return {name: value for name, value in body.items() if value is not None}


def spec(**fields):
    return Spec.model_validate(spec_body(**fields))


def seen_pod(name, *, revision="a", created_at=0.0, ip=None, problem=None, **state):
    return SeenPod(Pod(name, **{"ready_since": 1.0, **state}), revision, created_at, ip, problem)
