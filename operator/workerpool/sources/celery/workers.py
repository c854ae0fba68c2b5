"""What one pool's Celery workers are running, from their heartbeats and their silences."""

from collections.abc import Mapping
from dataclasses import dataclass

from workerpool.sizing.sample import Holder
from workerpool.sources.celery.heartbeats import Beat, Roster


@dataclass(frozen=True, slots=True)
class Activity:
    running: int
    finished: int
    holders: tuple[Holder, ...]
    """Only the workers whose heartbeats are up to date, idle ones included."""
    lag_seconds: float = 0.0


class Workers:
    def __init__(self, roster: Roster, pods: Mapping[str, str | None]) -> None:
        self._roster = roster
        self._inherited = {pod for pod, address in pods.items() if address}
        """Pods that were running before anyone listened, and have not been heard since."""
        self._beats: dict[str, dict[str, Beat]] = {}
        """By pod, then by worker."""
        self._finished = 0

    @property
    def may_be_busy_unheard(self) -> bool:
        return bool(self._inherited)

    def look(self, pods: Mapping[str, str | None], now: float) -> Activity | None:
        """None while there are pods and none has been heard: they are starting, or send no heartbeats."""
        for gone in self._beats.keys() - pods.keys():
            self._finished += sum(beat.active for beat in self._beats.pop(gone).values())
        self._inherited &= pods.keys()
        for pod in pods:
            for beat in self._roster.on(pod):
                self._take(pod, beat)
        self._inherited -= self._beats.keys()
        beats = [beat for workers in self._beats.values() for beat in workers.values()]
        if not beats:
            return None if any(pods.values()) else Activity(0, self._finished, ())

        current = [beat for beat in beats if not (beat.leaving or beat.is_overdue(now))]
        # A draining worker exits when its tasks end. Other silent ones may be too busy to speak, as a solo pool is.
        running = sum(max(beat.active, not beat.leaving and beat.is_overdue(now)) for beat in beats)
        running += len(self._inherited) * max(1, *(beat.active for beat in beats))
        holders = tuple(Holder(beat.worker, beat.active) for beat in current)
        lag = max((beat.interval_seconds for beat in current), default=0.0)
        return Activity(running, self._finished, holders, lag)

    def _take(self, pod: str, beat: Beat) -> None:
        workers = self._beats.setdefault(pod, {})
        done = max(0, beat.started - beat.active)
        if not (last := workers.get(beat.worker)):
            self._finished += 0 if pod in self._inherited else done
        elif last.pid != beat.pid or last.started > beat.started:  # It has been restarted.
            self._finished += last.active + done
        else:
            self._finished += max(0, done - max(0, last.started - last.active))
        workers[beat.worker] = beat
