import os
import subprocess

import yaml

from hack.host import ROOT, run, run_online
from hack.testbed import open_testbed
from hack.testbed.pool import pool_manifest, worker_template


def test_the_default_install_runs_the_readmes_manifest():
    with open_testbed("e2e-default", install=False) as bed:
        fence = {"test": bed.cluster.namespace}  # Other tests' pools are on the same cluster.
        bed.operator.install(watchNamespaces=[], selector=f"test={fence['test']}", rbac={"aggregate": False})
        try:
            queue = bed.queue("reports")
            manifest = yaml.safe_load((ROOT / "examples/workerpool.yaml").read_text())
            manifest["metadata"]["labels"] = fence
            (worker,) = manifest["spec"]["template"]["spec"]["containers"]
            worker["image"] = worker_template(queue)["spec"]["containers"][0]["image"]
            bed.cluster.apply(manifest)
            pool = bed.track("reports", queue)
            queue.send(2, seconds=1)
            pool.wait_for_done_jobs(2)
            bed.cluster.kubectl("wait", "--for=condition=Ready", "wp/reports", "--timeout=2m")
            assert "drain.timeout" in bed.cluster.kubectl("explain", "wp.spec.scaling.serviceTime")
            assert bed.operator.new_errors() == []
        finally:
            bed.operator.uninstall()


def test_a_wheel_installed_elsewhere_does_the_main_job_from_a_kubeconfig(tmp_path):
    run_online("uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run_online("uv", "venv", tmp_path / "venv")
    run_online("uv", "pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl"), cwd=tmp_path)
    command = tmp_path / "venv/bin/workerpool"

    with open_testbed("e2e-wheel", install=False) as bed:
        definition = run(command, "crd", cwd=tmp_path)
        with bed.cluster.crd_lock():
            bed.cluster.kubectl("apply", "--filename=-", stdin=definition)
        queue, namespace = bed.queue("jobs"), bed.cluster.namespace
        forwarded = f"redis://127.0.0.1:{bed.broker.client.get_connection_kwargs()['port']}"
        pool = bed.create(pool_manifest("wheel", queue, source={"redisStreams": {"url": forwarded}}), queue)
        arguments = [command, "operator", "--namespace", namespace, "--lease-namespace", namespace, "--port", "0"]
        environment = os.environ | {"KUBECONFIG": str(bed.cluster.kubeconfig)}
        with subprocess.Popen(arguments, cwd=tmp_path, env=environment) as operator:
            try:
                queue.send(2, seconds=1)
                pool.wait_for_done_jobs(2)
                pool.wait_for_condition("SourceReachable")
            finally:
                operator.terminate()
        assert operator.returncode == 0
