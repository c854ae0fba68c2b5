"""How long the commands take, from start to exit. `status` runs against a control plane of its own.

uv run python -m benchmarks.commands
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from hack.cluster import ControlPlane
from hack.host import ROOT
from hack.testbed import open_namespace
from hack.testbed.pool import WorkerPool
from workerpool.api.documents import as_yaml
from workerpool.api.names import Json
from workerpool.api.status import Load, Status, condition

RUNS = 9
WORKERS_IN_CHART = 31
POOLS = 1000
WORKERPOOL = Path(sys.executable).with_name("workerpool")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(title: str, *arguments: str | Path) -> str:
    walls, cpus = [], []
    for _ in range(RUNS):
        began, cpu_before = time.perf_counter(), cpu_seconds()
        output = subprocess.run([WORKERPOOL, *arguments], capture_output=True, text=True, check=True).stdout
        walls.append(time.perf_counter() - began)
        cpus.append(cpu_seconds() - cpu_before)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"{title:36} median {wall:.2f} s, best {min(walls):.2f} s, CPU {cpu:.2f} s")
    return output


def worker(name: str) -> list[Json]:
    env = [{"name": f"SETTING_{index}", "value": "value"} for index in range(70)]
    template = {"spec": {"containers": [{"name": "worker", "image": "example.com/worker:1", "env": env}]}}
    trigger = {"type": "redis", "metadata": {"address": "redis:6379", "listName": f"bull:{name}:wait"}}
    specs = {
        "Deployment": {"template": template},
        "ScaledObject": {"scaleTargetRef": {"name": name}, "triggers": [trigger]},
    }
    return [{"kind": kind, "metadata": {"name": name}, "spec": spec} for kind, spec in specs.items()]


def offline(folder: Path) -> None:
    chart, pools = folder / "chart.yaml", folder / "pools.yaml"
    chart.write_text(as_yaml(*(each for index in range(WORKERS_IN_CHART) for each in worker(f"worker-{index}"))))
    measure("--help", "--help")
    pools.write_text(measure(f"import, {len(chart.read_text().splitlines()):,} lines", "import", chart))
    measure(f"check, {len(pools.read_text().splitlines()):,} lines", "check", pools)


def on_a_cluster() -> None:
    pool = yaml.safe_load((ROOT / "examples/bullmq/workerpool.yaml").read_text())
    status = Status(
        observed_generation=1,
        desired_replicas=3,
        ready_replicas=3,
        load=Load(arrival_rate="2", service_time="6s", waiting=0, running=12),
        conditions=tuple(
            condition(kind, True, "Ready", "all is well") for kind in ("Ready", "SourceReachable", "DrainHealthy")
        ),
    ).model_dump_json(exclude_none=True)
    with ControlPlane("commands").running(), open_namespace("commands") as cluster:
        for index in range(POOLS):
            metadata = {"name": f"pool-{index}", "namespace": cluster.namespace}
            created = WorkerPool(cluster.api, pool | {"metadata": metadata})
            created.create()
            created.patch({"status": json.loads(status)}, subresource="status")
        listed = measure(f"status -A, {POOLS:,} pools", "status", "-A", f"--kubeconfig={cluster.kubeconfig}")
        assert listed.count(" Ready ") == POOLS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode, which a checkout may be told not to write.
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
        offline(Path(scratch))
        on_a_cluster()
