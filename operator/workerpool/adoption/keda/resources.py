"""The parts of KEDA's resources, and of a Deployment, that a conversion reads."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from workerpool.adoption.objects import title_of, without_nulls
from workerpool.api.documents import Document
from workerpool.api.model import problems


class RefusedError(Exception):
    """No WorkerPool can be made of this."""


class NoSourceError(Exception):
    """The pool could not read what KEDA reads, so KEDA has to go on sizing it."""


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", defer_build=True, hide_input_in_errors=True)

    @property
    def others(self) -> dict[str, Any]:
        return self.model_extra or {}


class Reference(Part):
    name: str
    kind: str = ""


class Target(Reference):
    env_source_container_name: str = ""


class TriggerSpec(Part):
    type: str
    metadata: dict[str, str | bool | int | float] = {}
    authentication_ref: Reference | None = None


class ScaledObject(Part):
    scale_target_ref: Target
    triggers: list[TriggerSpec] = Field(min_length=1, max_length=256)
    min_replica_count: int = 0
    max_replica_count: int | None = None
    idle_replica_count: int | None = None


class Parameter(Part):
    parameter: str
    name: str
    key: str = ""
    container_name: str = ""


class PodIdentity(Part):
    provider: str = "none"
    role_arn: str = ""


class Authentication(Part):
    secret_target_ref: list[Parameter] = []
    config_map_target_ref: list[Parameter] = []
    env: list[Parameter] = []
    pod_identity: PodIdentity = Field(default_factory=PodIdentity)


class Strategy(Part):
    type: str = "RollingUpdate"
    rolling_update: dict[str, int | str] = {}


class Deployment(Part):
    template: dict[str, Any]
    replicas: int | None = None
    strategy: Strategy = Field(default_factory=Strategy)
    min_ready_seconds: int = 0
    progress_deadline_seconds: int = 600


P = TypeVar("P", bound=Part)


def spec_of(document: Document, model: type[P]) -> P:
    try:
        return model.model_validate(without_nulls(document.body.get("spec")))
    except ValidationError as error:
        field, problem = problems(error)[0]
        where = "" if model is ScaledObject else f"{title_of(document)}: "
        raise RefusedError(f"{where}{field}: {problem.partition(' or instance of')[0]}") from None
