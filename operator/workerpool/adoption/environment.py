"""A container's variables, as far as the files show them."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from workerpool.adoption.objects import Objects, mapping
from workerpool.api.names import Json

LONGEST_VALUE = 4096
"""Variables that refer to one another could otherwise double in length at each step."""
KUBERNETES_VARIABLE = re.compile(r"\$\(([-.\w]+)\)")
_ANY_VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")
_KINDS = {"secret": "Secret", "configMap": "ConfigMap"}


@dataclass(frozen=True)
class Value:
    text: str | None = None
    """None if the files do not show it."""
    kind: str = ""
    """Secret or ConfigMap, if one holds it."""
    name: str = ""
    key: str = ""
    guessed: bool = False
    """It comes through `envFrom` if it is set at all."""

    @property
    def public_text(self) -> str | None:
        return None if self.kind == "Secret" else self.text

    @property
    def reference(self) -> Json:
        return {"secretKeyRef" if self.kind == "Secret" else "configMapKeyRef": {"name": self.name, "key": self.key}}


class Environment:
    def __init__(self, container: Json, objects: Objects, namespace: str, given: Mapping[str, str] = {}) -> None:
        """`given` are the variables that the pool sets."""
        self._objects, self._namespace = objects, namespace
        self.variables: dict[str, Value] = {}
        self._unseen: list[tuple[str, Value]] = []
        for source in container.get("envFrom", ()):
            for field, kind in _KINDS.items():
                if name := source.get(f"{field}Ref", {}).get("name"):
                    self._add_all(kind, name, source.get("prefix", ""))
        self.variables |= {name: Value(text) for name, text in given.items()}
        for variable in container.get("env", ()):
            if variable["name"] not in given:
                self.variables[variable["name"]] = self._value_of(variable)

    def get(self, name: str) -> Value | None:
        if name in self.variables:
            return self.variables[name]
        maybe = [replace(each, key=name.removeprefix(start)) for start, each in self._unseen if name.startswith(start)]
        return max(reversed(maybe), key=lambda each: each.kind == "Secret", default=None)

    def stored(self, kind: str, name: str, key: str) -> Value:
        return Value((self._data(kind, name) or {}).get(key), kind, name, key)

    def number(self, text: str | None) -> float | None:
        """Of an argument, which may name variables in Kubernetes's way or in a shell's."""
        expanded = _ANY_VARIABLE.sub(self._public_text, text or "").strip()
        return float(expanded) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", expanded) else None

    def _public_text(self, mention: re.Match[str]) -> str:
        text = self.variables.get(mention[1], Value()).public_text
        return mention[0] if text is None or len(text) > LONGEST_VALUE else text

    def _add_all(self, kind: str, name: str, prefix: str) -> None:
        data = self._data(kind, name)
        if data is None:
            self._unseen.append((prefix, Value(None, kind, name, guessed=True)))
        self.variables |= {prefix + key: Value(text, kind, name, key) for key, text in (data or {}).items()}

    def _value_of(self, variable: Json) -> Value:
        for field, kind in _KINDS.items():
            if reference := variable.get("valueFrom", {}).get(f"{field}KeyRef"):
                return self.stored(kind, reference.get("name", ""), reference["key"])
        if "valueFrom" in variable:
            return Value()
        text = variable.get("value", "")
        if (alias := KUBERNETES_VARIABLE.fullmatch(text)) and (value := self.get(alias[1])):
            return value
        return Value(KUBERNETES_VARIABLE.sub(self._public_text, text) if len(text) <= LONGEST_VALUE else text)

    def _data(self, kind: str, name: str) -> dict[str, str | None] | None:
        if not (found := self._objects.find(kind, name, self._namespace)):
            return None
        data = {
            str(key): _decoded(str(text)) if kind == "Secret" else str(text)
            for key, text in mapping(found.body, "data").items()
        }
        return data | {str(key): str(text) for key, text in mapping(found.body, "stringData").items()}


def _decoded(text: str) -> str | None:
    with suppress(ValueError):
        return base64.b64decode(text, validate=True).decode().strip()
    return None
