"""Build `workerpool run` as one file that needs only Python 3.9 or later: `python -m hack.single_file [PATH]`."""

import sys
import zipfile
from pathlib import Path

# Not from hack.host, which Windows can't import.
ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "operator"

SHEBANG = b"#!/usr/bin/env python3\n"
MAIN = """\
import sys

if sys.version_info < (3, 9):
    sys.exit("workerpool run: needs Python 3.9 or later, not " + sys.version.split()[0])

from workerpool.supervisor.command import main

sys.exit(main(sys.argv[1:]))
"""


def build(target: Path) -> Path:
    modules = [SOURCES / "workerpool/__init__.py", *sorted(SOURCES.glob("workerpool/supervisor/*.py"))]
    texts = {module.relative_to(SOURCES).as_posix(): module.read_text("utf-8") for module in modules}
    texts |= {"__main__.py": MAIN, "LICENSE": (ROOT / "LICENSE").read_text("utf-8")}
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.write(SHEBANG)
        with zipfile.ZipFile(file, "w") as archive:
            for name, text in texts.items():
                # A bare ZipInfo has a fixed date, so the same sources give the same bytes and image layers stay cached.
                archive.writestr(zipfile.ZipInfo(name), text)
    target.chmod(0o755)
    return target


if __name__ == "__main__":
    print(build(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist/workerpool-run"))
