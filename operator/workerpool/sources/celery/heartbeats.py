"""The heartbeats of every Celery worker on a broker. Under early acks they are the only sign of a running task."""

from collections import defaultdict
from dataclasses import dataclass

import orjson

from workerpool.fleet.work import words_in

USUAL_INTERVAL_SECONDS = 2.0
FORGOTTEN_AFTER_SECONDS = 120
MOST_WORKERS = 20_000


@dataclass(frozen=True, slots=True)
class Beat:
    worker: str
    pid: int
    active: int
    started: int
    """Tasks since the worker began."""
    interval_seconds: float
    leaving: bool
    """It is the last: a worker falls silent when its drain begins, not when it ends."""
    heard_at: float

    def is_overdue(self, now: float) -> bool:
        return now - self.heard_at > 2 * self.interval_seconds + 2


def parse_beat(body: bytes, now: float) -> Beat | None:
    """None for anything else: any client of the broker can publish here."""
    try:
        event = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    match event:
        case {"hostname": str(worker), "pid": int(pid), "active": int(active), "processed": int(started)}:
            interval = event.get("freq")
            if not isinstance(interval, int | float):
                interval = USUAL_INTERVAL_SECONDS
            if len(worker) <= 512 and 0 <= active <= 1_000_000 and started >= 0:
                return Beat(worker, pid, active, started, interval, event.get("type") == "worker-offline", now)
    return None


class Roster:
    """Each worker's last heartbeat. All the pools on a broker share one, and look up only their own pods."""

    def __init__(self) -> None:
        self._beats: dict[str, Beat] = {}
        """The longest silent first."""
        self._workers_on: defaultdict[str, set[str]] = defaultdict(set)

    def hear(self, body: bytes, now: float) -> None:
        if not (beat := parse_beat(body, now)):
            return
        if not self._beats.pop(beat.worker, None):
            for host in words_in(beat.worker):
                self._workers_on[host].add(beat.worker)
        self._beats[beat.worker] = beat
        while self._is_dispensable(oldest := next(iter(self._beats.values())), now):
            del self._beats[oldest.worker]
            for host in set(words_in(oldest.worker)):
                self._workers_on[host].discard(oldest.worker)
                if not self._workers_on[host]:
                    del self._workers_on[host]

    def on(self, pod: str) -> list[Beat]:
        return [self._beats[worker] for worker in self._workers_on.get(pod, ())]

    def _is_dispensable(self, beat: Beat, now: float) -> bool:
        return len(self._beats) > MOST_WORKERS or now - beat.heard_at > FORGOTTEN_AFTER_SECONDS
