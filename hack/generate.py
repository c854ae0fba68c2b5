"""Writes the files that are generated from the models."""

from pathlib import Path

from hack import reference
from hack.host import ROOT
from workerpool.api import crd


def generated_files() -> dict[Path, str]:
    definition = crd.render()
    return {
        ROOT / "crds/workerpools.yaml": definition,
        ROOT / "charts/workerpool/files/workerpools.yaml": definition,
        ROOT / "docs/reference.md": reference.render(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
