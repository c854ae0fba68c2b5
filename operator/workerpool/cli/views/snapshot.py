"""A pool as it was read, and what is wrong with it."""

from dataclasses import dataclass, field
from functools import cached_property

from pydantic import ValidationError

from workerpool.api.names import Json, Key
from workerpool.api.spec import Spec
from workerpool.api.status import Load, Status
from workerpool.api.units import format_time
from workerpool.fleet.observe import SeenPod, Stop

_NOT_SEEN = "the operator has not seen this pool: check that it is running, and that it watches this namespace"
_BEHIND = "the operator has not seen the latest change. If this lasts, check that it is running"


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str


@dataclass(frozen=True)
class Snapshot:
    body: Json
    at: float
    pods: list[SeenPod] = field(default_factory=list)
    pods_unread: str | None = None
    """Why, if the pods could not be listed."""

    @property
    def key(self) -> Key:
        return Key(self.body["metadata"]["namespace"], self.body["metadata"]["name"])

    @cached_property
    def status(self) -> Status:
        return Status.model_validate(self.body.get("status", {}))

    @property
    def load(self) -> Load:
        return self.status.load or Load()

    @cached_property
    def spec(self) -> Spec | None:
        """None if it is newer than this program."""
        try:
            return Spec.model_validate(self.body["spec"])
        except ValidationError:
            return None

    @property
    def state(self) -> str:
        ready = self.status.condition("Ready")
        return ready.reason if ready else "Unknown"

    @property
    def draining(self) -> list[tuple[SeenPod, Stop]]:
        stopping = [(seen, seen.stop) for seen in self.pods if seen.stop]
        return sorted(stopping, key=lambda each: (each[1].deadline, each[0].pod.name))

    @cached_property
    def problems(self) -> list[Problem]:
        status = self.status
        if status.observed_generation < 0:
            return [Problem("NotSeen", _NOT_SEEN)]
        found = [
            Problem(each.reason, each.message)
            for each in status.conditions
            if (each.type, each.status)
            in (("Stalled", "True"), ("SourceReachable", "False"), ("DrainHealthy", "False"))
            or (
                each.type == "ScalingLimited"
                and each.status == "True"
                and each.reason not in ("Paused", "FixedReplicas")
            )
        ]
        behind = status.observed_generation < self.body["metadata"]["generation"]
        return [Problem("OutOfDate", _BEHIND), *found] if behind else found

    def as_json(self, *, with_pods: bool) -> Json:
        summary = {
            **self.key._asdict(),
            "state": self.state,
            "problems": [vars(problem) for problem in self.problems],
            "status": self.body.get("status", {}),
        }
        draining = [
            {
                "pod": seen.pod.name,
                "revision": seen.revision,
                "since": format_time(stop.asked_at),
                "deadline": format_time(stop.deadline),
            }
            for seen, stop in self.draining
        ]
        return summary | {"draining": None if self.pods_unread else draining} if with_pods else summary
