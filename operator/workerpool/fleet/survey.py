"""Sorts each revision's pods into the rules' terms: serving, booting, available and draining."""

from dataclasses import dataclass

from workerpool.fleet.state import Fleet, Pod, Policy, Progress, Revision


@dataclass(slots=True)
class Group:
    """One revision's pods at one moment."""

    name: str
    replicas: int
    concurrency: int
    serving: list[Pod]
    available: list[Pod]
    booting: set[str]
    """The names of pods that may not be listening for SIGTERM yet."""
    draining: int
    unseen: int

    @property
    def footprint(self) -> int:
        """The most pods that it may have, now or once its ReplicaSet has caught up."""
        return max(self.replicas, len(self.serving)) + self.draining + self.unseen


@dataclass(slots=True)
class Survey:
    new: Group
    old: list[Group]
    """Stable first, then the most recent."""
    stable: Group | None

    @property
    def groups(self) -> list[Group]:
        """In the order in which they are given room."""
        return [*self.old, self.new]

    @property
    def rolling(self) -> bool:
        return any(group.footprint or group is self.stable for group in self.old)

    @property
    def old_in_service(self) -> bool:
        return any(group.replicas or group.serving for group in self.old)


def take(fleet: Fleet, policy: Policy, progress: Progress, now: float) -> Survey:
    stable = _stable_name(fleet, policy, progress, now)
    groups = {}
    for revision in sorted(fleet.revisions, key=lambda each: (each.name != stable, -each.created_at)):
        serving = [pod for pod in revision.pods if not pod.draining]
        on_trial = revision.name != stable and len(fleet.revisions) > 1
        available = _available(serving, policy, now, on_trial=on_trial)
        booting = {pod.name for pod in serving if now < pod.booting_until and not _is_at_work(pod, fleet)}
        groups[revision.name] = Group(
            name=revision.name,
            replicas=revision.replicas,
            concurrency=policy.concurrency if revision.name == fleet.new else revision.concurrency,
            serving=serving,
            available=available,
            booting=booting and booting - {pod.name for pod in available},
            draining=len(revision.pods) - len(serving),
            unseen=sum(each.pods for each in progress.unseen if each.revision == revision.name and now < each.until),
        )
    return Survey(
        new=groups[fleet.new],
        old=[group for group in groups.values() if group.name != fleet.new],
        stable=groups[stable] if stable else None,
    )


def _is_at_work(pod: Pod, fleet: Fleet) -> bool:
    return pod.ready_since is not None and pod.name in fleet.work and fleet.work[pod.name].jobs > 0


def _available(serving: list[Pod], policy: Policy, now: float, *, on_trial: bool) -> list[Pod]:
    """The pods that have been Ready, without a crash, for long enough.

    A crash-looping pod is Ready between crashes, so in a revision on trial a crash must be lived down. Half the
    progress deadline lets a rollout outlast a single crash without stalling.
    """
    ready_by = now - policy.min_ready_seconds
    recovered_by = min(ready_by, now - policy.progress_deadline_seconds / 2) if on_trial else ready_by
    return [
        pod
        for pod in serving
        if pod.ready_since is not None
        and pod.ready_since <= ready_by
        and (pod.crashed_at is None or max(pod.ready_since, pod.crashed_at) <= recovered_by)
    ]


def _stable_name(fleet: Fleet, policy: Policy, progress: Progress, now: float) -> str | None:
    """The recorded stable revision, or failing that the old one with the most pods at work.

    There is no record when status was lost, or when a second release follows hard on the first.
    """
    if any(revision.name == progress.stable for revision in fleet.revisions):
        return progress.stable

    def pods_at_work(revision: Revision) -> int:
        ready = [pod for pod in revision.pods if not pod.draining and pod.ready_since is not None]
        crashed = [pod for pod in ready if pod.crashed_at is not None]
        return len(ready) - len(crashed) + len(_available(crashed, policy, now, on_trial=False))

    working = [revision for revision in fleet.revisions if revision.name != fleet.new and pods_at_work(revision)]
    return max(working, key=pods_at_work).name if working else None
