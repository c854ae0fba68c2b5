from workerpool.fleet.state import Pod, Work
from workerpool.fleet.trial import Trial, advance


def after(*stretches):
    """Each stretch is (seconds, whether jobs wait, jobs that the new pod holds)."""
    trial, now = Trial(), 100
    for seconds, jobs_wait, jobs in stretches:
        for _ in range(seconds):
            now += 1
            trial = advance(trial, "b", [Pod("new", 100)], {"new": Work(jobs)}, jobs_wait=jobs_wait, lag=0, now=now)
    return trial


def test_an_idle_release_is_not_doubted_while_no_job_waits():
    assert not after((60, False, 0), (2, True, 0), (60, False, 0)).doubted


def test_a_release_is_doubted_while_jobs_wait_and_cleared_when_the_queue_soon_empties():
    assert after((5, True, 0)).doubted
    assert not after((5, True, 0), (1, False, 0)).doubted


def test_old_pods_emptying_the_queue_do_not_clear_a_deaf_release():
    assert after((15, True, 0), (60, False, 0)).doubted


def test_one_job_clears_a_release_for_good():
    assert not after((15, True, 0), (1, True, 1), (60, True, 0)).doubted
