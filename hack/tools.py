"""Programs that the tests need, installed on first use. `python -m hack.tools NAME...` prints their paths."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from hack.host import CACHE, ROOT, SetupError, is_root_on_linux, locked, plain_errors, run_online, say

KUBERNETES_VERSION = "1.34.3"

PACKAGE_OF = {
    "actionlint": "actionlint=1.7.12",
    "coredns": "coredns=1.8.4",
    "etcd": "etcd=3.4.16",
    "helm": "kubernetes-helm=4.2.0",
    "kind": "kubernetes-kind=0.31.0",
    "kube-apiserver": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-controller-manager": f"kubernetes-server={KUBERNETES_VERSION}",
    "kube-proxy": f"kubernetes-node={KUBERNETES_VERSION}",
    "kube-scheduler": f"kubernetes-server={KUBERNETES_VERSION}",
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "kubelet": f"kubernetes-node={KUBERNETES_VERSION}",
    "redis-cli": "redis-server=8.8.0",
    "redis-server": "redis-server=8.8.0",
}


def tool(name: str) -> Path:
    """The path of a program in `PACKAGE_OF`. For any other, use `conda("package=version") / "program"`."""
    if name not in PACKAGE_OF:
        raise SetupError(f"no tool is called {name!r}; choose from {', '.join(PACKAGE_OF)}")
    return conda(PACKAGE_OF[name]) / name


def conda(*specs: str) -> Path:
    """The bin folder of a prefix that holds just these conda-forge packages, such as `conda("valkey-server=9.1")`."""
    prefix = CACHE / "tools" / re.sub(r"[^\w.]+", "-", "_".join(specs))
    complete = prefix / ".complete"
    with locked(f"tool-{prefix.name}"):
        if not complete.exists():
            say(f"Installing {' '.join(specs)} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            install_conda(specs, prefix, runs_from=prefix)
            complete.touch()
    return prefix / "bin"


def install_conda(specs: tuple[str, ...], folder: Path, *, runs_from: Path) -> None:
    # A process of its own, because the caller may be in an event loop or in a cluster's network.
    run_online(sys.executable, "-m", "hack.conda_install", folder, runs_from, *specs, cwd=ROOT)


def debian(*packages: str) -> None:
    """Install whichever of these apt packages are missing."""
    if not shutil.which("apt-get"):
        raise SetupError(f"the packages {', '.join(packages)} come from apt, which needs Debian or Ubuntu")
    with locked("apt"):
        missing = [package for package in packages if not _is_installed(package)]
        if not missing:
            return
        if not is_root_on_linux():
            raise SetupError(f"some packages are missing: run `sudo apt-get install {' '.join(missing)}`")
        say(f"Installing {' '.join(missing)} with apt")
        apt = ["apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=300"]
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run_online(*apt, "update", env=environment)
        run_online(*apt, "install", "--no-install-recommends", "--no-remove", *missing, env=environment)


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout == "installed"


if __name__ == "__main__":
    with plain_errors():
        for argument in sys.argv[1:]:
            print(tool(argument))
