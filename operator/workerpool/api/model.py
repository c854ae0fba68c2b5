"""What every model of the resource is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from workerpool.api import units
from workerpool.api.names import Json

VALIDATIONS = "x-kubernetes-validations"
INT_OR_STRING = "x-kubernetes-int-or-string"
PERCENTAGE = "^[0-9]{1,4}%$"


@dataclass(frozen=True)
class Rule:
    """One check in two languages: CEL for the API server, Python for a file that has not been applied."""

    message: str
    cel: str
    holds: Callable[[Any], object]
    field: str = ""

    def as_validation(self) -> Json:
        return {"rule": self.cel, "message": self.message} | ({"fieldPath": f".{self.field}"} if self.field else {})

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise ValueError(self.message)
        return value


def _add_rules(schema: Json, model: type["Model"]) -> None:
    if model.rules:
        schema[VALIDATIONS] = [rule.as_validation() for rule in model.rules]


class Model(BaseModel):
    """Field docstrings become the descriptions that `kubectl explain` shows."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        json_schema_extra=_add_rules,
    )

    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="after")
    def _follow_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self


def exactly_one(*fields: str, message: str) -> Rule:
    return Rule(message, f"{_count_set(fields)} == 1", lambda model: _set_fields(model, fields) == 1)


def at_most_one(*fields: str, message: str) -> Rule:
    return Rule(message, f"{_count_set(fields)} <= 1", lambda model: _set_fields(model, fields) <= 1)


def both_or_neither(first: str, second: str, *, message: str) -> Rule:
    fields = (first, second)
    return Rule(message, f"{_count_set(fields)} != 1", lambda model: _set_fields(model, fields) != 1)


def _count_set(fields: tuple[str, ...]) -> str:
    return " + ".join(f"(has(self.{to_camel(field)}) ? 1 : 0)" for field in fields)


def _set_fields(model: Model, fields: tuple[str, ...]) -> int:
    return sum(getattr(model, field) is not None for field in fields)


def written(default: str) -> Any:
    """A default, as a user would write it."""
    return Field(default=default, validate_default=True)


def problems(error: ValidationError, root: str = "spec") -> list[tuple[str, str]]:
    """Each mistake as its field's path and what to do about it."""
    return [
        (
            root + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]),
            problem["msg"].removeprefix("Value error, "),
        )
        for problem in error.errors()
    ]


_IS_DURATION = f"type(self) == string && self.matches('{units.DURATION_PATTERN}')"
_NOT_ZERO = Rule("use a duration above zero", f"!({_IS_DURATION}) || self.matches('[1-9]')", bool)


def _duration_schema(*rules: Rule) -> WithJsonSchema:
    # A bare number gets past the type check only so that CEL can refuse it in helpful words.
    validations = [{"rule": _IS_DURATION, "message": units.DURATION_ADVICE}, *(rule.as_validation() for rule in rules)]
    return WithJsonSchema({INT_OR_STRING: True, "maxLength": 20, VALIDATIONS: validations})


_Seconds = Annotated[float, BeforeValidator(units.parse_duration), PlainSerializer(units.format_duration)]
Duration = Annotated[_Seconds, AfterValidator(_NOT_ZERO.check), _duration_schema(_NOT_ZERO)]
"""Written as a Go-style string, held as seconds."""

Count = Annotated[int, Field(ge=0, le=1_000_000, strict=True)]
PositiveCount = Annotated[int, Field(ge=1, le=1_000_000, strict=True)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
ObjectName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")]
Names = Annotated[tuple[Name, ...], Field(min_length=1, max_length=64)]
