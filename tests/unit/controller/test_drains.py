from dataclasses import replace

from tests.support.pools import seen_pod, spec
from workerpool.api.status import Status
from workerpool.controller.drains import Drains
from workerpool.controller.plan import plan_for
from workerpool.controller.workers import Workers
from workerpool.fleet.observe import Ending, Stop
from workerpool.sizing.sample import Holder, Sample

TIMEOUT = 60


class Story:
    """A pool of revision "a", told one event at a time."""

    def __init__(self):
        self.now, self.revision = 1000, "a"
        self.drains, self.workers = Drains(None, "a", self.now), Workers(Status())
        self.pods = {}
        for name in ("w-1", "w-2"):
            self.start(name)

    def start(self, name):
        self.pods[name] = replace(seen_pod(name, revision=self.revision), grace_seconds=TIMEOUT + 10)

    def change(self, name, **facts):
        before = self.pods[name]
        self.pods[name] = replace(before, **facts)
        self.drains.pod_changed(before, self.pods[name], self.now)

    def stop(self, name):
        self.change(name, pod=replace(self.pods[name].pod, draining=True), stop=Stop(self.now, self.now, self.now + 70))

    def exit(self, name, code):
        self.change(name, finished=True, ending=Ending("worker", self.now, code))
        self.drains.pod_changed(self.pods.pop(name), None, self.now)
        self.workers.pod_left(name)

    def read(self, seconds_later, *holders, service=None, **signals):
        self.now += seconds_later
        sample = Sample(0, sum(holder.jobs for holder in holders), holders=holders, **signals)
        found = self.workers.take(sample, plan_for(spec(), self.revision), self.pods.values(), self.now)
        self.drains.take(found, self.pods.values(), TIMEOUT, service, self.now)

    @property
    def health(self):
        return self.drains.condition(self.revision, self.pods.values(), self.now)

    def interrupt(self, name):
        self.stop(name)
        self.exit(name, 0)
        self.read(2, job(name, 5))


def job(pod, age, job_id="1"):
    return Holder(pod, 1, age, age, frozenset({job_id}))


def test_a_pod_that_finishes_its_job_and_exits_raises_nothing():
    story = Story()
    story.stop("w-1")
    story.read(2, job("w-1", 1))  # It was already waiting for this one.
    story.read(20, job("w-1", 21))
    story.exit("w-1", 0)
    story.read(0, job("w-1", 21))  # A reading that was under way.
    story.read(1)
    assert story.health.status == "True"
    assert (story.drains.tally.exits, story.drains.tally.drain_seconds) == ({"drained": 1}, 22)


def test_the_jobs_that_a_crash_left_behind_are_not_blamed_on_the_drain_that_follows():
    story = Story()
    story.change("w-1", pod=replace(story.pods["w-1"].pod, crashed_at=story.now - 3))
    story.interrupt("w-1")
    assert (story.health.status, story.drains.tally.exits) == ("True", {"drained": 1})


def test_a_terminating_pod_that_takes_new_jobs_is_reported_before_it_is_killed():
    story = Story()
    story.stop("w-1")
    story.read(1, job("w-1", 9))
    story.read(14, job("w-1", 1, "2"))
    first = story.health
    assert (first.reason, "pod w-1" in first.message, "SIGTERM never reached" in first.message) == (
        "SigtermIgnored",
        True,
        True,
    )
    story.read(55, job("w-1", 1))
    story.exit("w-1", 137)
    story.read(2, job("w-1", 3))
    assert (story.health, story.drains.tally.exits) == (first, {"killed_at_deadline": 1})


def test_a_worker_that_renews_its_claim_is_not_taking_new_jobs():
    story = Story()
    story.stop("w-1")
    for _ in range(10):
        story.read(5, job("w-1", 1))
    assert story.health.status == "True"


def test_an_idle_pod_that_is_killed_at_the_deadline_never_heard_sigterm():
    story = Story()
    story.stop("w-1")
    story.read(70)
    story.exit("w-1", 137)
    story.read(2)
    assert story.health.reason == "SigtermIgnored"


def test_a_clean_exit_that_leaves_a_job_is_an_interruption():
    story = Story()
    story.interrupt("w-1")
    assert (story.health.reason, story.drains.tally.exits) == ("ExitedHoldingJobs", {"interrupted": 1})


def test_a_job_that_is_handed_back_and_run_by_another_pod_was_interrupted():
    story = Story()
    story.stop("w-1")
    story.read(24, job("w-1", 30, "export-7"), lag_seconds=10)
    story.exit("w-1", 0)
    story.read(12, lag_seconds=10)
    story.read(5, job("w-2", 9, "export-7"), lag_seconds=10)
    assert story.health.reason == "ExitedHoldingJobs"


def test_jobs_that_outlast_the_timeout_or_the_brokers_patience_are_reported():
    long, redelivered = Story(), Story()
    long.read(1, job("w-2", 75))
    redelivered.read(1, service=29, redelivery_seconds=30)
    assert (long.health.reason, redelivered.health.reason) == ("JobsOutlastTimeout", "RedeliveryTooSoon")
    assert "pod w-2" in long.health.message


def test_a_crash_is_counted_once():
    story = Story()
    story.change("w-1", ending=Ending("worker", 1000, 1))
    story.change("w-1", problem="CrashLoopBackOff")
    assert story.drains.tally.exits == {"crashed": 1}


def test_a_later_release_clears_the_finding_once_the_faulty_pods_are_gone():
    story = Story()
    story.interrupt("w-1")
    story.revision = "b"
    assert story.health.status == "False"
    story.interrupt("w-2")
    assert story.health.status == "True"


def test_a_fault_that_showed_during_a_release_stands_until_that_release_drains_well():
    story = Story()
    story.revision = "b"
    assert story.health.status == "True"
    story.interrupt("w-1")
    story.interrupt("w-2")
    assert story.health.status == "False"
    story.start("w-3")
    story.stop("w-3")
    story.exit("w-3", 0)
    story.read(2)
    assert story.health.status == "True"
