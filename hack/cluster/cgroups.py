"""The control group that holds a cluster's pods: the one thing that its namespaces do not take with them."""

import os
from pathlib import Path

import psutil


def _folders(name: str) -> list[Path]:
    mounts = psutil.disk_partitions(all=True)
    return [Path(mount.mountpoint, name) for mount in mounts if mount.fstype in ("cgroup", "cgroup2")]


def create(name: str) -> None:
    for folder in _folders(name):
        folder.mkdir(exist_ok=True)


def remove(name: str) -> None:
    for folder in _folders(name):
        for group, _, _ in os.walk(folder, topdown=False):
            Path(group).rmdir()
