"""Kubernetes objects from YAML or JSON, as people save them and as `helm template` and `kubectl get` print them."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from workerpool.api.names import Json

MOST_BYTES = 16 * 2**20
MOST_NODES = 1_000_000
"""Counted with every alias expanded."""
DEEPEST_NESTING = 100

_IN_PLAIN_WORDS = {
    "found character that cannot start any token": "a tab, or a value that begins with ` @ or % and has no quotes",
    "found unhashable key": "it looks like a template with {{ }}: render it first, as with `helm template`",
}


class DocumentError(Exception):
    pass


@dataclass(frozen=True)
class Document:
    file: str
    line: int
    body: Json


class _Loader(yaml.CSafeLoader):
    """Kubernetes has no type for dates, and a bare = or 22:30 is text to it."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)
for _tag in ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float"):
    _Loader.add_constructor(
        _tag,
        lambda loader, node: (
            node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
        ),
    )


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# kubectl would read these as booleans or numbers, though PyYAML would not. Claiming them has them quoted.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^([yYnN]|[-+]?([0-9_]+\.?[0-9_]*|\.[0-9_]+)([eE][-+]?[0-9]+)?|[-+]?0[oOxXbB][0-9a-fA-F_]+)$"),
    list("yYnN-+.0123456789"),
)
_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def as_yaml(*objects: Json) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=2**20, allow_unicode=True)


def read_documents(path: str | Path) -> list[Document]:
    """The path "-" is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        with sys.stdin.buffer if str(path) == "-" else Path(path).open("rb") as file:
            return parse_documents(file.read(MOST_BYTES + 1), name)
    except OSError as error:
        raise DocumentError(f"{name}: {error.strerror}") from None


def parse_documents(data: bytes, name: str) -> list[Document]:
    if len(data) > MOST_BYTES:
        raise DocumentError(f"{name}: larger than the limit of {MOST_BYTES // 2**20} MiB")
    try:
        _check_size(data, name)
        return list(_documents(_Loader(data), name))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = _IN_PLAIN_WORDS.get(error.problem or "", f"{error.problem} {error.context or ''}".strip())
        raise DocumentError(f"{name}:{line}: not valid YAML: {cause}") from None
    except LookupError:
        raise DocumentError(f"{name}: not valid YAML: a value does not fit its tag, such as !!int") from None
    except (yaml.YAMLError, ValueError) as error:
        raise DocumentError(f"{name}: not valid YAML in UTF-8: {str(error).splitlines()[0]}") from None


def _documents(loader: Any, name: str) -> Iterator[Document]:
    while loader.check_node():
        node = loader.get_node()
        body, line = loader.construct_document(node), node.start_mark.line + 1
        is_list = isinstance(body, dict) and str(body.get("kind")).endswith("List") and "items" in body
        items = body["items"] or [] if is_list else body
        for item in items if isinstance(items, list) else [items]:
            if isinstance(item, dict):
                yield Document(name, line, item)
            elif item is not None:
                raise DocumentError(f"{name}:{line}: expected a Kubernetes object, with apiVersion and kind")


@dataclass
class _Extent:
    """Of a mapping or a list, with its aliases expanded."""

    first_node: int
    size: int
    levels: int = 1


def _check_size(data: bytes, name: str) -> None:
    """From the parser's events, before anything is built."""
    nodes = 0
    open_nodes: list[_Extent] = []
    anchored: dict[str | None, _Extent] = {}
    for event in yaml.parse(data, _Loader):
        nodes, depth = nodes + 1, len(open_nodes)
        if isinstance(event, yaml.CollectionStartEvent):
            # Its size is the limit until it ends: an alias from inside it would never end.
            open_nodes.append(_Extent(nodes, size=MOST_NODES))
            anchored[event.anchor] = open_nodes[-1]
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = open_nodes.pop()
            ended.size, depth = nodes - ended.first_node, len(open_nodes) + ended.levels
        elif isinstance(event, yaml.AliasEvent) and (target := anchored.get(event.anchor)):
            nodes, depth = nodes + target.size, depth + target.levels
        if open_nodes:
            open_nodes[-1].levels = max(open_nodes[-1].levels, depth - len(open_nodes) + 1)
        if depth > DEEPEST_NESTING:
            raise DocumentError(f"{name}: nested deeper than the limit of {DEEPEST_NESTING} levels")
        if nodes > MOST_NODES:
            raise DocumentError(f"{name}: more than the limit of {MOST_NODES:,} values, with its aliases expanded")
