"""`spec.scaling`."""

from workerpool.api.model import Count, Duration, Model, PositiveCount, Rule, written


class Scaling(Model):
    rules = (
        Rule(
            "minReplicas is above maxReplicas: lower the first or raise the second",
            "!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",
            lambda scaling: (scaling.min_replicas or 0) <= scaling.max_replicas,
            field="minReplicas",
        ),
    )

    min_replicas: Count | None = None
    """Pods to keep when there is no work. Defaults to 0, or to 1 for Sidekiq, whose workers also run periodic jobs."""
    max_replicas: PositiveCount
    """The most pods to run. A rollout may add its surge on top."""
    target_wait: Duration = written("30s")
    """95% of jobs should start within this time. A longer wait lets the queue absorb peaks, and costs less."""
    service_time: Duration | None = None
    """How long a job is assumed to take until that has been measured. Defaults to drain.timeout."""
    max_concurrent_jobs: PositiveCount | None = None
    """The most jobs that may run at once, such as what a database can take. Rollouts stay inside it too."""
