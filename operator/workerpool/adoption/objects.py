"""The objects in a user's files, found by kind and name."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from workerpool.api.documents import Document
from workerpool.api.names import Json


def dig(value: Any, *path: str) -> Any:
    """None where the path leads nowhere: nothing has vouched for these files' shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping(value: Any, *path: str) -> Json:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def without_nulls(value: Any) -> Any:
    """As the API server stores it. Charts render many an empty `annotations:`."""
    if isinstance(value, dict):
        return {str(key): without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def name_of(document: Document) -> str:
    return str(dig(document.body, "metadata", "name") or "")


def namespace_of(document: Document) -> str:
    return str(dig(document.body, "metadata", "namespace") or "")


def title_of(document: Document) -> str:
    return f"{document.body.get('kind')} {name_of(document)}".strip()


class Objects:
    def __init__(self, documents: Iterable[Document]) -> None:
        self.all = list(documents)
        self._by_name: defaultdict[tuple[str, str], list[Document]] = defaultdict(list)
        self._by_target: defaultdict[tuple[str, str], list[Document]] = defaultdict(list)
        for document in self.all:
            self._by_name[str(document.body.get("kind")), name_of(document)].append(document)
            if target := mapping(document.body, "spec", "scaleTargetRef"):
                self._by_target[str(target.get("kind") or "Deployment"), str(target.get("name"))].append(document)

    def of_kind(self, kind: str) -> list[Document]:
        return [document for document in self.all if document.body.get("kind") == kind]

    def find(self, kind: str, name: str, namespace: str) -> Document | None:
        return _nearest(self._by_name.get((kind, name), []), namespace)

    def autoscaler_of(self, kind: str, name: str, namespace: str) -> Document | None:
        return _nearest(self._by_target.get((kind, name), []), namespace)


def _nearest(documents: list[Document], namespace: str) -> Document | None:
    """An object without a namespace goes wherever it is applied. Of two alike, the later one wins."""
    same = [each for each in documents if namespace_of(each) == namespace]
    possible = same or [each for each in documents if not (namespace and namespace_of(each))]
    return possible[-1] if possible else None
