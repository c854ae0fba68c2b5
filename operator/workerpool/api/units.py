"""Durations, rates and times as people read and write them."""

import re
from datetime import UTC, datetime

DURATION_PATTERN = r"^([0-9]+([.][0-9]+)?(ms|s|m|h))+$"
DURATION_ADVICE = "write a duration with a unit, such as 90s, 10m or 1h30m"

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def parse_duration(text: object) -> float:
    """Seconds, from a Go-style duration."""
    if not isinstance(text, str) or not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(DURATION_ADVICE)
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(r"([0-9.]+)([a-z]+)", text))


def format_duration(seconds: float) -> str:
    """A Go-style duration, only as exact as a reader needs: 250ms, 4.1s, 90s, 10m, 1h30m."""
    if 0 < seconds < 0.9995:
        return f"{format_number(seconds * 1000)}ms"
    if seconds < 120:
        return f"{format_number(seconds)}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)


def format_number(value: float) -> str:
    """Three significant digits or the whole number, never an exponent."""
    value = max(0.0, value)
    if value >= 100:
        return str(round(value))
    return f"{float(f'{value:.3g}'):.6f}".rstrip("0").rstrip(".")


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}" if amount == 1 else f"{amount} {noun}s"


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
