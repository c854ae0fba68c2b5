"""Times and durations as databases and spreadsheets export them. Each function raises ValueError with advice."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from workerpool.api.units import parse_duration

SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
EARLIEST_UNIX_TIME = 1e8
"""1973. A smaller number counts from the start of the trace."""

_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"\d{1,3}(?P<mark>[,.'\s])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")
_YEAR_FIRST = re.compile(r"^(\d{4})/(\d\d)/(\d\d)")
_DOTTED_DATE = re.compile(r"^(\d\d)\.(\d\d)\.(\d{4}),?")
_ZONE_NAME = re.compile(r" ?(UTC|GMT)$")


@dataclass(frozen=True, slots=True)
class Notation:
    """How one column is written."""

    unit: str | None = None
    decimal_comma: bool = False
    time_format: str | None = None

    def duration(self, text: str) -> float:
        if (number := self._number(text)) is not None:
            return number * SECONDS_IN[self.unit or "s"]
        if clock := _CLOCK.fullmatch(text):
            days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        try:
            return parse_duration(text.replace(" ", ""))
        except ValueError:
            raise ValueError("is not a duration: write a number such as 1234.5, or 90s, or 00:01:30") from None

    def time(self, text: str) -> float:
        """Seconds: a Unix time, or a count from wherever the trace's clock began."""
        if self.time_format:
            try:
                return _unix(datetime.strptime(text, self.time_format))
            except (ValueError, re.error):
                raise ValueError(f"does not match --time-format {self.time_format!r}") from None
        if ":" not in text and (number := self._number(text)) is not None:
            if self.unit:
                return number * SECONDS_IN[self.unit]
            while number > 1000 * EARLIEST_UNIX_TIME:  # No Unix time in seconds is so large: it is in ms, us or ns.
                number /= 1000
            return number
        try:
            return _unix(datetime.fromisoformat(text))
        except ValueError:
            return self._unusual_time(text)

    def _unusual_time(self, text: str) -> float:
        with suppress(ValueError):
            return self.duration(text)
        iso = _DOTTED_DATE.sub(r"\3-\2-\1", _YEAR_FIRST.sub(r"\1-\2-\3", _ZONE_NAME.sub("", text)))
        try:
            return _unix(datetime.fromisoformat(iso))
        except ValueError:
            if re.match(r"\d\d?/\d\d?/\d", text):
                raise ValueError(
                    "may have the day or the month first: pass --time-format '%m/%d/%Y %H:%M:%S'"
                ) from None
            raise ValueError("is not a time: write seconds or 2026-01-05 09:30:00, or pass --time-format") from None

    def _number(self, text: str) -> float | None:
        if "," in text and not self.decimal_comma and _THOUSANDS_OR_DECIMALS.fullmatch(text):
            raise ValueError("has a comma that may mark thousands or decimals: write numbers as 1234.5")
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            if not (grouped := _GROUPED.fullmatch(text)):
                return None
            number = float(text.replace(grouped["mark"], "").replace(",", "."))
        return number if math.isfinite(number) else None


def _unix(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
