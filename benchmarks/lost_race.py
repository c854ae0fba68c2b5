"""A hundred pods stopped while short jobs keep arriving, so that a pod which looked idle is often busy.

uv run python -m hack.cluster run -- python -m benchmarks.lost_race
"""

from hack.testbed import open_testbed

if __name__ == "__main__":
    with open_testbed("lost-race") as bed:
        pool = bed.pool("race", replicas=2, scaling={"maxReplicas": 12})
        with pool.queue.steady(rate=6, seconds=1.5):
            for size in [12, 2] * 10 + [0]:
                pool.patch(replicas=size)
                pool.wait_for_pods(size)
        log = pool.queue.log()
        print(f"{len(log.sigterms)} pods stopped, {len(log.stopped_while_busy)} of them busy")
        print(f"{len(log.runs)} runs of {len({run.job for run in log.runs})} jobs, {len(log.unfinished)} interrupted")
