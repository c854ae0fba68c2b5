"""Releases and faults in random order over a busy pool: no job may be interrupted, and no budget broken.

uv run python -m hack.cluster run -- python -m benchmarks.soak [ROUNDS]
"""

import random
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hack.testbed import Bed, open_testbed
from hack.testbed.waiting import wait_until

MAX_REPLICAS = 4
BUDGET = 5
"""maxReplicas, and the default surge of a quarter."""
JOB_SECONDS = 5
JOBS_A_SECOND = 0.5

Fault = Callable[["Soak"], None]


@dataclass(frozen=True)
class Outcome:
    jobs: int
    interrupted: int
    peak_pods: int


class Soak:
    def __init__(self, bed: Bed) -> None:
        self.bed = bed
        self.version = 1
        self._upgrades = 0
        self._install()
        scaling = {"minReplicas": 3, "maxReplicas": MAX_REPLICAS, "targetWait": "10s"}
        self.pool = bed.pool("soak", scaling=scaling, drain={"timeout": "2m"})
        self.settle()

    def _install(self) -> None:
        self._upgrades += 1
        self.bed.operator.install("--wait", replicas=2, podAnnotations={"upgrade": str(self._upgrades)})

    def release(self) -> None:
        self.version += 1
        self.pool.release(str(self.version))

    def settle(self) -> None:
        def settled() -> bool:
            pods = self.pool.pods
            return len(pods) >= 3 and all(pod.serving and pod.version == str(self.version) for pod in pods)

        wait_until(settled, f"version {self.version} alone serves", timeout=300)
        self.pool.wait_until_stable()

    def upgrade_operator(self) -> None:
        self._install()

    def reinstall_operator(self) -> None:
        self.bed.operator.uninstall()
        wait_until(lambda: not self.bed.operator.pods(), "the operator is gone")
        self._install()

    def stop_leader(self) -> None:
        self.bed.operator.leader().delete()

    def kill_leader(self) -> None:
        self.bed.operator.kill()

    def scale_child_to_zero(self) -> None:
        self.bed.cluster.kubectl("scale", f"deployment/{self._busiest_child()}", "--replicas=0")

    def delete_child(self) -> None:
        self.bed.cluster.kubectl("delete", f"deployment/{self._busiest_child()}", "--ignore-not-found")

    def _busiest_child(self) -> str:
        return str(max(self.pool.deployments(), key=lambda each: each.replicas).name)

    def memory_mib(self) -> float:
        return self.bed.operator.metric("process_resident_memory_bytes")[0] / 2**20

    def release_through(self, faults: Iterable[Fault]) -> None:
        self.release()
        for fault in faults:
            fault(self)
        self.settle()

    def finish(self) -> Outcome:
        """Call once no more jobs are being sent."""
        queue = self.pool.queue
        jobs = queue.broker.client.xlen(queue.stream)
        wait_until(lambda: len({run.job for run in queue.log().done}) == jobs, "every job is done", timeout=300)
        return Outcome(jobs, len(queue.log().runs) - jobs, self.pool.peak_pods)


CHILD_FAULTS = (Soak.scale_child_to_zero, Soak.delete_child)
OPERATOR_FAULTS = (Soak.upgrade_operator, Soak.reinstall_operator, Soak.stop_leader, Soak.kill_leader)


def main(rounds: int) -> bool:
    """The later rounds spare the operator, so that its memory is that of one process."""
    chance, started, memory = random.Random(1), time.monotonic(), []
    with open_testbed("soak", install=False) as bed:
        soak = Soak(bed)
        with soak.pool.queue.steady(rate=JOBS_A_SECOND, seconds=JOB_SECONDS, poisson=True):
            for number in range(rounds):
                faults: list[Fault] = [chance.choice(CHILD_FAULTS)]
                if number < rounds / 3:
                    faults.insert(chance.randrange(2), OPERATOR_FAULTS[number % len(OPERATOR_FAULTS)])
                soak.release_through(faults)
                if number >= rounds / 3:
                    memory.append(soak.memory_mib())
                names = ", ".join(fault.__name__ for fault in faults)
                print(f"round {number + 1}: {names}; at most {soak.pool.peak_pods} pods so far", flush=True)
        outcome = soak.finish()
    print(f"{(time.monotonic() - started) / 60:.0f} minutes, {outcome.jobs} jobs, {outcome.interrupted} interrupted")
    print(f"at most {outcome.peak_pods} pods, on a budget of {BUDGET}")
    print(f"the leader's memory after each later round, in MiB: {' '.join(f'{each:.1f}' for each in memory)}")
    return not outcome.interrupted and outcome.peak_pods <= BUDGET


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 24))
