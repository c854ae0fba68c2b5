"""Builds Dockerfiles with no Docker and no registry, on the bases in `stand_ins`."""

import tempfile
from pathlib import Path

from hack import stand_ins
from hack.host import CACHE, locked, run_online, say
from hack.recipe import Recipe
from hack.tools import debian

STORE = CACHE / "images"


def reference_of(recipe: Recipe) -> str:
    return recipe.reference(stand_ins.reference_of(recipe.base()))


def export(recipe: Recipe, archive: Path) -> None:
    """Write the image as `docker save` would, building whatever the store lacks."""
    debian("buildah")
    reference, base = reference_of(recipe), stand_ins.reference_of(recipe.base())
    with locked("buildah"):
        stored = _buildah("images", "--format={{.Name}}:{{.Tag}}").split()
        if base not in stored:
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                stand_ins.write_context(recipe.base(), Path(folder))
                _build(base, Path(folder))
        if reference not in stored:
            say(f"Building {reference}")
            with recipe.context() as context:
                _build(reference, context, "--layers", "--force-rm", f"--build-arg=BASE_IMAGE={base}")
        _buildah("push", reference, f"docker-archive:{archive}:{reference}")


def _build(reference: str, context: Path, *options: str) -> None:
    _buildah("bud", "--isolation=chroot", "--pull-never", f"--tag={reference}", *options, context)


def _buildah(*arguments: str | Path) -> str:
    store = [f"--root={STORE / 'layers'}", f"--runroot={STORE / 'run'}", "--storage-driver=overlay"]
    # In a mount namespace of its own, even a killed build leaves nothing mounted.
    return run_online("unshare", "--mount", "buildah", *store, *arguments)
