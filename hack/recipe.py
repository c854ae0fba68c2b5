"""What goes into an image, and the tag that follows from it."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hack.host import ROOT, SetupError

FOLDER_OF = {"operator": ".", "pause": "hack/containers/pause", "redis": "hack/containers/redis"}
BY_PRODUCTS = {"__pycache__", "node_modules", ".venv"}


@dataclass(frozen=True)
class Recipe:
    name: str
    folder: Path
    files: tuple[Path, ...]  # relative to the folder

    def base(self) -> str:
        found = re.search(r"^ARG BASE_IMAGE=(\S+)", (self.folder / "Dockerfile").read_text(), re.MULTILINE)
        if not found:
            raise SetupError(f"{self.folder}/Dockerfile must name its base in a line `ARG BASE_IMAGE=image:tag`")
        return found[1].strip("\"'")

    def reference(self, *other_inputs: str) -> str:
        """Equal inputs give an equal tag, so an unchanged image is never rebuilt and checkouts never collide."""
        paths = [(str(file), self.folder / file) for file in self.files]
        inputs = [(name, path.stat().st_mode & 0o100, path.read_bytes()) for name, path in paths]
        return f"localhost/workerpool/{self.name}:{digest(inputs, other_inputs)}"

    @contextmanager
    def context(self) -> Iterator[Path]:
        """A folder of just the files that the tag covers."""
        with tempfile.TemporaryDirectory() as folder:
            for file in self.files:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.folder / file, folder / file)
            yield Path(folder)


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def recipe_of(name: str) -> Recipe:
    folder = (ROOT / FOLDER_OF.get(name, name)).resolve()
    if not (folder / "Dockerfile").is_file():
        raise SetupError(f"{name!r} is neither one of {', '.join(FOLDER_OF)} nor a folder with a Dockerfile")
    tops = [folder]
    if folder == ROOT:
        name = "operator"
        allowed = re.findall(r"^!(\S+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
        tops = [ROOT / entry for entry in ("Dockerfile", *allowed)]
    files = [path.relative_to(folder) for top in tops for path in (top, *top.rglob("*")) if path.is_file()]
    inputs = sorted(file for file in files if BY_PRODUCTS.isdisjoint(file.parts))
    return Recipe("-".join(re.findall(r"[a-z0-9]+", name.lower())), folder, tuple(inputs))
