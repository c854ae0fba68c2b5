import csv
import io
from collections import Counter
from datetime import UTC, datetime

from hack.testbed.reports import TENANTS, run_reports
from hack.testbed.waiting import wait_until

ROLLOUT = {"minReadySeconds": 1}
# With a shared process namespace the worker is not PID 1, which a signal from inside the pod could not kill.
SLOW = {
    "scaling": {"maxReplicas": 3, "maxConcurrentJobs": 10, "targetWait": "2s"},
    "rollout": ROLLOUT | {"maxSurge": 2},
    "template": {"spec": {"shareProcessNamespace": True}},
}
QUICK = {"scaling": {"maxReplicas": 1}, "rollout": ROLLOUT}
HISTORY = """
CREATE TABLE history (job uuid, state text, at timestamptz DEFAULT now());
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO history VALUES (NEW.id, NEW.state); RETURN NULL; END';
CREATE TRIGGER record AFTER UPDATE OF state ON jobs FOR EACH ROW EXECUTE FUNCTION record();
"""


def kill_worker(bed, reports, pod):
    """Return the steps done of each job that died. The worker is frozen first, so that the answer is exact."""
    pid = bed.cluster.kubectl("exec", pod, "--", "sh", "-c", "pid=$(pidof python); kill -STOP $pid; echo $pid").strip()
    held = reports.sql("SELECT id::text, steps_done FROM jobs WHERE state = 'running' AND worker = %s", pod)
    bed.cluster.kubectl("exec", pod, "--", "sh", "-c", f"kill -KILL {pid}")
    return dict(held)


def test_reports_end_once_and_right_through_sigkills_two_releases_and_a_scale_down(bed):
    year = datetime.now(UTC).year - 1
    accepted, killed = {}, {}

    def under_load(condition, what):
        def step():
            # Killed jobs are left out, so that the workers stay busy while those wait for their leases to end.
            active = reports.sql("SELECT id::text FROM jobs WHERE finished_at IS NULL")
            counts = Counter(accepted[id] for (id,) in active if id not in killed)
            for tenant in TENANTS:
                for period, wanted in ((f"{year}", 3), (f"{year}-03", 1)):
                    if counts[tenant, period] < wanted:
                        accepted[reports.submit(tenant, period)] = tenant, period
            return condition()

        return wait_until(step, what, timeout=240)

    def pods_past_a_checkpoint():
        midway = "queue = 'slow' AND state = 'running' AND steps_done BETWEEN 1 AND 6"
        busy = reports.sql(f"SELECT DISTINCT worker FROM jobs WHERE {midway}")
        return [pod for (pod,) in busy[:2]] if len(busy) >= 2 else None

    def drains_a_busy_pod():
        return slow.draining & {pod for (pod,) in reports.sql("SELECT worker FROM jobs WHERE state = 'running'")}

    with run_reports(bed, seconds_per_month=0.8, slow=SLOW, quick=QUICK) as reports:
        reports.database.execute(HISTORY)
        slow, pools = reports.slow, (reports.slow, reports.quick)

        for pod in under_load(pods_past_a_checkpoint, "two pods are in the middle of jobs"):
            killed |= kill_worker(bed, reports, pod)
        ((killed_at,),) = reports.sql("SELECT now()")

        for version in ("2", "3"):
            reports.release(version)
            under_load(drains_a_busy_pod, f"release {version} drains a busy pod")
            under_load(
                lambda version=version: all({pod.version for pod in pool.pods} == {version} for pool in pools),
                f"only version {version} is left",
            )

        under_load(lambda: len(slow.serving) == 3, "the pool is at its full size")
        slow.patch(scaling={"maxReplicas": 2})
        under_load(lambda: len(slow.pods) == 2, "the pool has shrunk")
        wait_until(lambda: not reports.sql("SELECT id FROM jobs WHERE finished_at IS NULL"), "every job has ended")

        histories = dict(reports.sql("SELECT job::text, array_agg(state ORDER BY at) FROM history GROUP BY job"))
        once, twice = ["running", "succeeded"], ["running", "queued", "running", "succeeded"]
        assert histories == {id: twice if id in killed else once for id in accepted}

        assert any(killed.values())
        for id, steps_done in killed.items():
            attempts = reports.sql("SELECT attempt FROM parts WHERE job_id = %s ORDER BY step", id)
            assert attempts == [(1,)] * steps_done + [(2,)] * (12 - steps_done)
        ((returned_at,),) = reports.sql("SELECT max(at) FROM history WHERE state = 'queued'")
        assert (returned_at - killed_at).total_seconds() < 60

        ledger = reports.sql("SELECT tenant, day::text, description, amount::text FROM ledger ORDER BY day, id")
        for id, (tenant, period) in accepted.items():
            file = reports.call(tenant, "GET", f"/reports/{id}/file").content.decode("utf-8-sig")
            expected = [["Report", *row[1:]] for row in ledger if row[0] == tenant and row[1].startswith(period)]
            assert list(csv.reader(io.StringIO(file)))[1:] == expected

        assert slow.peak_pods * 2 <= SLOW["scaling"]["maxConcurrentJobs"]
        print(f"{len(accepted)} jobs; killed at steps {list(killed.values())}, back after {returned_at - killed_at}")
