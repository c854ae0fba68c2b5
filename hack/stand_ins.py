"""Local stand-ins for public base images: BusyBox, this machine's C library and conda-forge packages."""

import re
import shutil
import ssl
from dataclasses import dataclass
from pathlib import Path

from hack.host import SetupError, run, say
from hack.recipe import digest
from hack.tools import PACKAGE_OF, debian, install_conda


@dataclass(frozen=True)
class StandIn:
    packages: tuple[str, ...] = ()  # installed in /usr/local
    instructions: str = ""  # further Dockerfile lines


POSTGRES = "postgresql=17"
TEMPORAL = "temporalio-cli=1.7.0"

STAND_INS = {
    "busybox:1": StandIn(),
    "node:20-slim": StandIn(("nodejs=20",)),
    "postgres:17": StandIn((POSTGRES,)),
    "python:3.12-slim": StandIn(("python=3.12", "pip"), "RUN python -m compileall -q -j0 /usr/local/lib/python3.12"),
    "redis:8": StandIn((PACKAGE_OF["redis-server"],), "WORKDIR /data"),
    "temporalio/temporal:1.7.0": StandIn((TEMPORAL,), "ENV HOME=/root USER=root"),
}

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
DOCKERFILE = f"""\
FROM scratch
COPY root /
ENV PATH=/usr/local/bin:/usr/bin SSL_CERT_FILE={CERTIFICATES} PIP_CERT={CERTIFICATES} NODE_EXTRA_CA_CERTS={CERTIFICATES}
"""
ACCOUNTS = {
    "passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "root:x:0:\nnogroup:x:65534:\n",
}
LIBRARIES = ("libc6", "libgcc-s1", "libstdc++6")
GNU_PROGRAMS = ("env",)  # BusyBox's lack options that the examples use
UNUSED = ("conda-meta", "include", "share/doc", "share/man", "share/terminfo", "lib/terminfo")


def reference_of(base: str) -> str:
    if base not in STAND_INS:
        raise SetupError(f"without Docker, the base image {base} needs a line in STAND_INS in hack/stand_ins.py")
    tag = digest(STAND_INS[base], DOCKERFILE, ACCOUNTS, LIBRARIES, GNU_PROGRAMS)
    return f"localhost/workerpool/base-{base.partition(':')[0]}:{tag}"


def write_context(base: str, context: Path) -> None:
    stand_in, root = STAND_INS[base], context / "root"
    (context / "Dockerfile").write_text(DOCKERFILE + stand_in.instructions)
    _write_system(root)
    if stand_in.packages:
        say(f"Making a stand-in for {base} from conda-forge's {' '.join(stand_in.packages)}")
        install_conda(stand_in.packages, root / "usr/local", runs_from=Path("/usr/local"))
        for folder in UNUSED:
            shutil.rmtree(root / "usr/local" / folder, ignore_errors=True)


def _write_system(root: Path) -> None:
    debian("busybox-static", *LIBRARIES)
    for folder in ("etc/ssl/certs", "root", "tmp", "usr/bin", "usr/lib", "usr/lib64"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for folder in ("bin", "lib", "lib64"):
        (root / folder).symlink_to(f"usr/{folder}")
    for name, text in ACCOUNTS.items():
        (root / "etc" / name).write_text(text)
    # This machine's authorities, so that builds can download wherever the machine can.
    shutil.copy(ssl.get_default_verify_paths().cafile or CERTIFICATES, f"{root}{CERTIFICATES}")

    shutil.copy("/bin/busybox", root / "usr/bin")
    for applet in set(run("/bin/busybox", "--list").split()) - {"busybox", *GNU_PROGRAMS}:
        (root / "usr/bin" / applet).symlink_to("busybox")
    for program in GNU_PROGRAMS:
        shutil.copy(f"/usr/bin/{program}", root / "usr/bin")
    for library in map(Path, run("dpkg-query", "--listfiles", *LIBRARIES).splitlines()):
        if re.fullmatch(r"(/usr)?/lib(64)?(/[^/]+)?/[^/]+\.so[.\d]*", str(library)):
            copy = root / library.relative_to("/")
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(library, copy)
