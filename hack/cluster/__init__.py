"""Disposable Kubernetes clusters: kind where Docker runs, and otherwise one made of plain processes."""

import os

from hack.cluster.base import NAME_VARIABLE, Cluster
from hack.cluster.kind import KindCluster, docker_runs
from hack.cluster.native import ControlPlane, NativeCluster

__all__ = ["Cluster", "ControlPlane", "cluster"]


def cluster(name: str | None = None, *, control_plane_only: bool = False) -> Cluster:
    """The cluster of this name, running or not. The name defaults to $WORKERPOOL_CLUSTER."""
    name = name or os.environ.get(NAME_VARIABLE) or ("control-plane" if control_plane_only else "test")
    if control_plane_only:
        return ControlPlane(name)
    native = NativeCluster(name)
    return native if native.exists() or not docker_runs() else KindCluster(name)
