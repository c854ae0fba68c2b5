"""Writes the files that are generated from the models."""

from pathlib import Path

from workerpool.api import crd

ROOT = Path(__file__).parent.parent


def generated_files() -> dict[Path, str]:
    definition = crd.render()
    return {
        ROOT / "crds/workerpools.yaml": definition,
        ROOT / "charts/workerpool/files/workerpools.yaml": definition,
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
