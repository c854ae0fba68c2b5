"""Which of a trace's columns hold the arrival, and the job's length or its start and finish."""

import re
from dataclasses import dataclass

from workerpool.simulation.trace import SimulationError

# For each role, the names that it goes by, less any unit and any "at" or "time". An earlier group outranks a later.
_NAMES = {
    "arrival": (
        "arrival arrived arrive enqueued enqueue queued",
        "created creation inserted submitted submit received sent published scheduled available",
        "timestamp time datetime date ts t",
    ),
    "duration": ("service", "duration runtime run execution exec processing elapsed"),
    "start": ("started start began begin processed performed attempted",),
    "finish": ("finished finish completed complete completion ended end finalized done",),
}
_UNITS = {
    "ns": "ns nanos nanoseconds",
    "us": "us micros microseconds",
    "ms": "ms msec millis milliseconds",
    "s": "s sec secs second seconds",
    "m": "min mins minutes",
    "h": "h hours",
}
_UNIT_NAMED = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_FILLERS = {"at", "on", "in", "time", "timestamp", "ts", "date", "utc", "job", "task", "unix", "epoch"}


@dataclass(frozen=True, slots=True)
class Layout:
    """What the user says about a file. Whatever is None is worked out from it."""

    arrival: str | None = None
    duration: str | None = None
    start: str | None = None
    finish: str | None = None
    time_unit: str | None = None
    duration_unit: str | None = None
    time_format: str | None = None


@dataclass(frozen=True, slots=True)
class Column:
    index: int
    name: str
    unit: str | None


def choose(header: list[str], layout: Layout) -> tuple[Column, ...]:
    """(arrival, duration) or (arrival, start, finish)."""
    arrival = _find("arrival", layout.arrival, header)
    if not arrival:
        raise SimulationError(f"no column says when a job arrived: name one with --arrival-column. {_listed(header)}")
    wants_span = (layout.start or layout.finish) and not layout.duration
    if not wants_span and (duration := _find("duration", layout.duration, header)):
        return arrival, duration
    start, finish = _find("start", layout.start, header), _find("finish", layout.finish, header)
    if start and finish:
        return arrival, start, finish
    raise SimulationError(
        "no column says how long a job ran: name one with --duration-column, "
        f"or two with --start-column and --finish-column. {_listed(header)}"
    )


def has_arrival(header: list[str], layout: Layout) -> bool:
    return bool(_candidates("arrival", layout.arrival, header))


def _candidates(role: str, chosen: str | None, header: list[str]) -> list[int]:
    if chosen:
        return [index for index, name in enumerate(header) if name.casefold() == chosen.strip().casefold()]
    stems = [_stem(name) for name in header]
    groups = ([index for index, stem in enumerate(stems) if stem in names] for names in map(str.split, _NAMES[role]))
    return next(filter(None, groups), [])


def _find(role: str, chosen: str | None, header: list[str]) -> Column | None:
    match _candidates(role, chosen, header):
        case [] if chosen:
            raise SimulationError(f"there is no column {chosen!r}. {_listed(header)}")
        case []:
            return None
        case [index]:
            return Column(index, header[index], _UNIT_NAMED.get(words_in(header[index])[-1]))
        case several:
            names = " or ".join(repr(header[index]) for index in several[:5])
            raise SimulationError(f"the {role} could be in {names}: choose one with --{role}-column")


def words_in(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _stem(name: str) -> str:
    """Both "enqueuedAt" and "Enqueued time (ms)" give "enqueued"."""
    words = [word for word in words_in(name) if word not in _UNIT_NAMED]
    if words == ["run", "at"]:
        return "scheduled"
    return " ".join([word for word in words if word not in _FILLERS] or words[:1])


def _listed(header: list[str]) -> str:
    return "The columns are " + ", ".join(repr(name[:40]) for name in header[:30])
