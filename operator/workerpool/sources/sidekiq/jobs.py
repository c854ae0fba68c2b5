"""Sidekiq's JSON, from version 6 to 8."""

from typing import Any

import orjson

_MILLISECONDS_FROM = 1e11


def parse(payload: Any) -> dict[str, Any]:
    """Empty for anything but an object. Sidekiq itself sets such a job aside and carries on."""
    try:
        parsed = orjson.loads(payload) if isinstance(payload, bytes | str) else payload
    except orjson.JSONDecodeError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def age(timestamp: Any, now: float) -> float | None:
    """Some times are in milliseconds from version 8, and in seconds before."""
    if not isinstance(timestamp, int | float):
        return None
    return max(0.0, now - (timestamp / 1000 if timestamp > _MILLISECONDS_FROM else timestamp))


def queues_of(process: dict[str, Any]) -> frozenset[str]:
    """Version 8 is replacing `queues` with `capsules`."""
    capsules = process.get("capsules") or {}
    return frozenset(process.get("queues") or [name for each in capsules.values() for name in each["weights"]])
