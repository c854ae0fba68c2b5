"""A trigger's settings, wherever KEDA would find them, and what became of each."""

from dataclasses import dataclass, field

from workerpool.adoption.containers import Container
from workerpool.adoption.environment import KUBERNETES_VARIABLE, Environment, Value
from workerpool.adoption.keda.resources import (
    Authentication,
    NoSourceError,
    PodIdentity,
    TriggerSpec,
    spec_of,
)
from workerpool.adoption.objects import Objects
from workerpool.api.names import Json

_AIMS = (
    "listLength",
    "pendingEntriesCount",
    "streamLength",
    "lagCount",
    "mode",
    "value",
    "queueLength",
    "targetQueryValue",
    "lagThreshold",
    "targetQueueSize",
    "threshold",
)


@dataclass
class Notes:
    guessed: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)

    def extend(self, more: "Notes") -> None:
        self.guessed += more.guessed
        self.dropped += more.dropped
        self.to_do += more.to_do


@dataclass
class Surroundings:
    """What the triggers of one ScaledObject share."""

    objects: Objects
    namespace: str
    containers: dict[str, Json]
    env_container: str
    worker: Container
    secret_name: str
    secret_data: dict[str, str] = field(default_factory=dict)
    """Credentials that stand in the manifests as plain text. A source takes them only by reference."""
    jobs_a_pod: int | None = None
    """If a query divides by it."""
    notes: Notes = field(default_factory=Notes)

    def environment(self, container: str = "") -> Environment:
        name = container or self.env_container
        if name not in self.containers:
            raise NoSourceError(f"the Deployment has no container {name} to take variables from")
        return Environment(self.containers[name], self.objects, self.namespace)


class Trigger:
    def __init__(self, spec: TriggerSpec, around: Surroundings) -> None:
        self.type, self.around, self.notes = spec.type, around, around.notes
        self.identity = PodIdentity()
        self._metadata = {key: str(value).strip() for key, value in spec.metadata.items() if value != ""}
        self._environment = around.environment()
        self._parameters: dict[str, Value] = {}
        self._used: set[str] = set()
        if spec.authentication_ref:
            self._authenticate(spec.authentication_ref.kind or "TriggerAuthentication", spec.authentication_ref.name)

    def value(self, *names: str) -> Value | None:
        """The first of these names that is set, in metadata, in a TriggerAuthentication or through ...FromEnv."""
        for name in names:
            if name in self._metadata:
                self._used.add(name)
                return Value(self._metadata[name])
            if name in self._parameters:
                self._used.add(name)
                return self._parameters[name]
            if variable := self._metadata.get(f"{name}FromEnv"):
                self._used.add(f"{name}FromEnv")
                return self.variable(variable)
        return None

    def variable(self, name: str, environment: Environment | None = None) -> Value:
        value = (environment or self._environment).get(name)
        if value is None:
            raise NoSourceError(f"the container has no variable {name}")
        if value.guessed:
            self.notes.guessed.append(
                f"{name} is the key {value.key} of {value.kind} {value.name}, which envFrom names and the files lack"
            )
        return value

    def text(self, *names: str) -> str | None:
        """For a field of the pool that takes no reference. Never use it for a credential."""
        return self.spelt_out(value, names[0]) if (value := self.value(*names)) else None

    def required(self, *names: str) -> str:
        if not (text := self.text(*names)):
            raise NoSourceError(f"the {self.type} trigger has no {names[0]}")
        return text

    def spelt_out(self, value: Value, what: str) -> str:
        if value.text is None and value.kind:
            raise NoSourceError(f"{what} is needed as text, and is in {value.kind} {value.name}: add that to the files")
        if value.text is None or KUBERNETES_VARIABLE.search(value.text):
            raise NoSourceError(f"{what} is known only inside a running pod")
        if value.kind:
            self.notes.guessed.append(f"{what} will not change: it is copied from {value.kind} {value.name}")
        return value.text

    def is_on(self, name: str, *, default: bool = False) -> bool:
        if not (value := self.value(name)):
            return default
        if value.text is None:
            self.notes.guessed.append(f"{name} is on: its value is in {value.kind} {value.name}, which the files lack")
        return value.text is None or value.text.lower() in ("true", "enable", "1", "t")

    def refuse(self, *names: str) -> None:
        """Settings without which the pool would count other jobs than KEDA does, or could not log in."""
        for name in names:
            if (value := self.value(name)) and (value.text or "set").lower() != "false":
                raise NoSourceError(f"the pool's source has nothing like the {self.type} trigger's {name}")

    def reference(self, *names: str) -> Json | None:
        return self.refer_to(value, names[0]) if (value := self.value(*names)) else None

    def refer_to(self, value: Value, key: str) -> Json | None:
        if value.kind:
            return value.reference
        if not (text := self.spelt_out(value, key)):
            return None
        if self.around.secret_data.setdefault(key, text) != text:
            raise NoSourceError(f"the triggers differ in their {key}, and a pool has one source")
        return Value(kind="Secret", name=self.around.secret_name, key=key).reference

    def report_the_rest(self) -> None:
        rest = [name for name in (*self._metadata, *self._parameters) if name not in self._used]
        aims = [name for name in rest if name in _AIMS or name.startswith("activation")]
        if aims:
            said = ", ".join(f"{name} {self._metadata.get(name, '')}" for name in aims)
            self.notes.dropped.append(f"{self.type} {said}: the pool aims at scaling.targetWait, and wakes for any job")
        if others := [name for name in rest if name not in aims]:
            self.notes.dropped.append(f"{self.type} {', '.join(others)}: the pool has no such setting")

    def _authenticate(self, kind: str, name: str) -> None:
        around = self.around
        if not (document := around.objects.find(kind, name, around.namespace)):
            raise NoSourceError(f"{kind} {name} is not in the files: add it")
        authentication = spec_of(document, Authentication)
        if authentication.others:
            stores = ", ".join(authentication.others)
            raise NoSourceError(f"{kind} {name} uses {stores}, and a pool reads only Secrets and ConfigMaps")
        self.identity = authentication.pod_identity
        if self.identity.provider != "none" and self.type != "aws-sqs-queue":
            raise NoSourceError(f"{kind} {name} logs in with a cloud identity, which only the SQS source can")
        for each in authentication.env:
            self._parameters[each.parameter] = self.variable(each.name, around.environment(each.container_name))
        stored = {"ConfigMap": authentication.config_map_target_ref, "Secret": authentication.secret_target_ref}
        for store, parameters in stored.items():
            for each in parameters:
                self._parameters[each.parameter] = self._environment.stored(store, each.name, each.key)
                if kind.startswith("Cluster"):
                    self.notes.to_do.append(f"copy {store} {each.name} from KEDA's namespace into the pool's")
