from benchmarks.soak import BUDGET, JOB_SECONDS, JOBS_A_SECOND, Soak
from hack.testbed import open_testbed


def test_under_load_helm_restarts_no_worker_and_faults_in_a_release_interrupt_no_job():
    with open_testbed("e2e-soak", install=False) as bed:
        soak = Soak(bed)
        with soak.pool.queue.steady(rate=JOBS_A_SECOND, seconds=JOB_SECONDS):
            soak.pool.patch(replicas=3)
            workers = soak.pool.wait_for_pods(3)
            # Only the operator's pods are made while this holds, and `helm --wait` waits for them.
            level, namespace = "pod-security.kubernetes.io/enforce", f"namespace/{bed.cluster.namespace}"
            bed.cluster.kubectl("label", namespace, f"{level}=restricted")
            soak.upgrade_operator()
            bed.cluster.kubectl("label", namespace, f"{level}-")
            soak.reinstall_operator()
            assert soak.pool.serving == workers

            soak.pool.patch(replicas=None)
            soak.release_through([Soak.scale_child_to_zero, Soak.stop_leader, Soak.delete_child])
        outcome = soak.finish()
        assert outcome.interrupted == 0
        assert outcome.peak_pods <= BUDGET
