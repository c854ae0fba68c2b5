"""Rule 5: when a revision becomes stable, and when its rollout has stalled."""

from dataclasses import replace

from workerpool.fleet.state import Policy, Progress
from workerpool.fleet.survey import Survey


def advance(progress: Progress, survey: Survey, target: int, policy: Policy, now: float) -> Progress:
    new, available = survey.new, len(survey.new.available)
    stable = new if available >= max(target, 1) else survey.stable
    if policy.switched_off and stable is not new:
        stable = None
    most_available, stuck_since, stalled = progress.most_available, progress.stuck_since, progress.stalled

    # Once the rollout is over, a pod that cannot start is the cluster's trouble and not the release's.
    over = stable is new and not survey.old_in_service
    if over or progress.revision != new.name or available > most_available:
        most_available, stuck_since, stalled = 0 if over else available, None, False

    if over or stalled or available >= new.replicas:
        stuck_since = None
    elif stuck_since is None:
        stuck_since = now
    elif now - stuck_since >= policy.progress_deadline_seconds:
        stuck_since, stalled = None, True

    return replace(
        progress,
        revision=new.name,
        stable=stable.name if stable else None,
        stalled=stalled,
        most_available=most_available,
        stuck_since=stuck_since,
        idle=target == 0,
        unseen=tuple(each for each in progress.unseen if now < each.until),
    )


def rolled_out(progress: Progress, survey: Survey) -> bool:
    never_needed = survey.stable is None and progress.idle and not (survey.new.replicas or progress.stalled)
    return (survey.stable is survey.new or never_needed) and not survey.old_in_service
