"""Jobs to replay: when each arrived, and how long it ran."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

A_MONDAY = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
"""Midnight. Schedules need a date, so a trace that has none starts from here."""


class SimulationError(Exception):
    """A trace that cannot be read or replayed. The message is one line, and names the cause."""


@dataclass(frozen=True, slots=True)
class Trace:
    arrivals: Sequence[float]
    """Seconds since the first arrival, in order."""
    services: Sequence[float]
    began_at: float = A_MONDAY
    """The Unix time of the first arrival."""

    def __len__(self) -> int:
        return len(self.arrivals)


def trace_of(arrivals: Sequence[float], services: Sequence[float], clock_offset: float = A_MONDAY) -> Trace:
    """The same jobs give the same trace, whatever their order and wherever their clock began."""
    first = min(arrivals)
    # A Unix time in a float is exact only to about a microsecond.
    times = array("d", (round(arrival - first, 6) for arrival in arrivals))
    lengths = array("d", (round(service, 6) for service in services))
    # Jobs that arrived together are shuffled. Sorted by length, they would wait less than in any real queue.
    order = sorted(range(len(times)), key=lambda job: hash((times[job], lengths[job])))
    order.sort(key=times.__getitem__)
    return Trace(
        array("d", map(times.__getitem__, order)), array("d", map(lengths.__getitem__, order)), first + clock_offset
    )
