import asyncio
from contextlib import suppress
from pathlib import Path

import pykube
import yaml
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from hack.host import ROOT
from hack.images import image
from hack.testbed.temporal import run_temporal
from hack.testbed.waiting import wait_until

SLEEP_SECONDS = 55
SEGMENTS = 2


def manifest_for(namespace):
    manifest = yaml.safe_load((ROOT / "examples/transcode/workerpool.yaml").read_text())
    manifest["spec"] |= {"scaling": {"maxReplicas": 1}, "rollout": {"minReadySeconds": 1}}
    pod = manifest["spec"]["template"]["spec"]
    # The test cluster has one node and no shared storage, and only root can write to a new hostPath.
    pod["volumes"] = [{"name": "media", "hostPath": {"path": f"/tmp/{namespace}", "type": "DirectoryOrCreate"}}]
    pod["securityContext"] = {"runAsUser": 0}
    pod["containers"][0]["image"] = image("examples/transcode")
    pod["containers"][0]["env"].append({"name": "ENCODE_SECONDS", "value": "8"})
    return manifest


def test_a_transcode_survives_a_drain_sleeps_with_no_pod_and_wakes_the_pool(bed):
    manifest = manifest_for(bed.cluster.namespace)
    pod = manifest["spec"]["template"]["spec"]
    idle = {"containers": [pod["containers"][0] | {"command": ["sleep", "900"]}], "terminationGracePeriodSeconds": 1}
    shell = bed.cluster.create(pykube.Pod, "transcode-shell", spec=pod | idle)

    def run(script):
        return bed.cluster.kubectl("exec", shell.name, "--", "sh", "-ec", script)

    with run_temporal(bed.cluster) as temporal, asyncio.Runner() as loop:
        pool = bed.create(manifest, bed.queue("transcode"))
        pool.wait_for_condition("SourceReachable")
        wait_until(lambda: shell.reload() or shell.ready, "the shell is up")
        run(f"seq 800000 > /media/clip; python start.py clip {SLEEP_SECONDS}")
        handle = loop.run(Client.connect(temporal.local_address)).get_workflow_handle("clip")

        def events(kind):
            wanted = EventType.Value(f"EVENT_TYPE_{kind}")
            return [event for event in loop.run(handle.fetch_history()).events if event.event_type == wanted]

        def encoding():
            pending = loop.run(handle.describe()).raw_description.pending_activities
            return sum(each.activity_type.name == "encode" and bool(each.last_worker_identity) for each in pending)

        wait_until(lambda: encoding() == SEGMENTS, "the segments are encoded side by side")
        bed.cluster.kubectl("delete", "pod", "--wait=false", *(each.name for each in pool.pods))
        assert encoding(), "the encoding ended before the drain began"

        wait_until(lambda: events("TIMER_STARTED"), "the workflow sleeps")
        wait_until(lambda: not pool.pods, "the pool has no pod", timeout=SLEEP_SECONDS)
        assert not events("TIMER_FIRED")
        assert run("ls /media/scratch")

        wait_until(lambda: events("WORKFLOW_EXECUTION_COMPLETED"), "the workflow has woken the pool, and ended")
        attempts = [event.activity_task_started_event_attributes.attempt for event in events("ACTIVITY_TASK_STARTED")]
        assert attempts == [1] * (SEGMENTS + 3)
        assert loop.run(handle.result()) == "clip.gz"
        assert run("cd /media; gunzip -c clip.gz | cmp - clip; ls scratch; rm -r clip clip.gz scratch") == ""
        bed.remove_pools()
    shell.delete()
    with suppress(OSError):  # On kind the folder is inside the node.
        Path(pod["volumes"][0]["hostPath"]["path"]).rmdir()
