"""The fleet rules: the pods that exist and a target in, the next writes out.

1. Wait until the last lowering shows in the pods. Count pods that may exist unseen.
2. Old revisions keep the available pods that the new one cannot yet stand in for.
3. The new revision gets the rest of the target and its surge.
4. Lower at once; raise only into room, where a draining pod still holds its place.
5. A release that makes no progress stalls (`progress.py`).
6. Idle pods go first (`victims.py`).
7. A scale-down leaves pods whose jobs have outrun the drain timeout (`victims.py`).
8. No pod is stopped while it boots (`victims.py`).
"""

import math
from dataclasses import replace

from workerpool.fleet import budget as budgets
from workerpool.fleet import survey as surveys
from workerpool.fleet import victims
from workerpool.fleet.budget import Budget
from workerpool.fleet.progress import advance, rolled_out
from workerpool.fleet.state import Census, Fleet, Policy, Progress, Scale, Step, Unseen
from workerpool.fleet.survey import Survey

CACHE_LAG_SECONDS = 10
"""The longest that a change of replicas is taken to need before its pods have been seen."""

Replicas = dict[str, int]
"""By revision name."""


def resume(revision: str | None, stable: str | None, stalled: bool, now: float) -> Progress:
    """Progress for an operator that has only status to go on, and cannot know what pods its last writes made."""
    return Progress(revision, stable, stalled, no_raise_until=now + CACHE_LAG_SECONDS)


def census(fleet: Fleet, policy: Policy, progress: Progress, now: float) -> Census:
    survey = surveys.take(fleet, policy, progress, now)
    return Census(
        serving=sum(len(group.serving) for group in survey.groups),
        available=sum(len(group.available) for group in survey.groups),
        draining=sum(group.draining for group in survey.groups),
        updated=len(survey.new.serving),
        updated_available=len(survey.new.available),
        rolled_out=rolled_out(progress, survey),
    )


def next_step(fleet: Fleet, target: int, policy: Policy, progress: Progress, now: float) -> Step:
    """Decide the next writes. Keep the step's `progress` even if one of them fails."""
    survey = surveys.take(fleet, policy, progress, now)
    asked = max(0, min(target, budgets.ceiling(policy)))
    target = _with_overlong_jobs(asked, survey, fleet, policy)

    if stopping := sum(max(0, len(group.serving) - group.replicas) for group in survey.groups):
        return Step(progress, waiting_for=f"{_pods(stopping, 'surplus')} to be told to stop")

    progress = advance(progress, survey, target, policy, now)
    if progress.stable == fleet.new and survey.stable is not survey.new:
        survey = surveys.take(fleet, policy, progress, now)
    budget = budgets.for_rollout(policy, target, stalled=progress.stalled) if survey.rolling else Budget(policy, target)

    goals = _old_goals(survey, budget, fleet, stalled=progress.stalled)
    goals[fleet.new] = _new_goal(survey, budget, goals, stalled=progress.stalled)
    spared = _spared_while_booting(survey, goals, fleet, policy)
    goals |= spared

    starting_up = now < progress.no_raise_until
    lowerings = _lowerings(survey, goals, fleet, policy)
    raises = [] if starting_up else _raises(survey, goals, budget)
    spent = [] if starting_up else [g.name for g in survey.old if not g.footprint and g is not survey.stable]
    if cancelled := _cancelled_unseen(survey, goals, now):
        progress = replace(progress, unseen=progress.unseen + cancelled)

    return Step(
        progress,
        scale=(*lowerings, *raises),
        delete=tuple(spent),
        waiting_for="surplus pods to finish starting, so that they hear SIGTERM"
        if spared
        else _waiting_for(survey, goals, raises, kept_for_jobs=target - asked, starting_up=starting_up),
        settled=not (lowerings or raises or spent or spared or starting_up or _clock_is_running(survey, progress)),
    )


def _with_overlong_jobs(target: int, survey: Survey, fleet: Fleet, policy: Policy) -> int:
    """Rule 7, as a floor under the target: it stops a scale-down, but neither a rollout nor a lowered ceiling."""
    if not fleet.work or (not survey.old and len(survey.new.serving) <= target):
        return target
    job_slots = sum(victims.must_stay(group, fleet.work, policy) * group.concurrency for group in survey.groups)
    return max(target, min(math.ceil(job_slots / policy.concurrency), budgets.ceiling(policy)))


def _old_goals(survey: Survey, budget: Budget, fleet: Fleet, *, stalled: bool) -> Replicas:
    """Rule 2. Capacity is counted in job slots, since revisions may differ in concurrency."""
    goals = {group.name: 0 for group in survey.old}
    if not goals:
        return goals
    policy, replaced = budget.policy, len(survey.new.available)
    needed_slots = (budget.floor - replaced) * policy.concurrency
    # The ceilings outrank capacity, and must leave a place for the next new pod or the rollout could not move.
    free_pods = policy.max_replicas - budget.unavailable - replaced
    free_slots = math.inf
    if policy.max_concurrent_jobs is not None:
        free_slots = policy.max_concurrent_jobs - (replaced if stalled else replaced + 1) * policy.concurrency

    # The busiest are kept, whatever their revision; the sort is stable, so the stable revision wins a tie.
    available = [(pod, group) for group in survey.old for pod in group.available]
    available.sort(key=lambda each: victims.loss(each[0], fleet.work, policy), reverse=True)
    candidates = [group for _, group in available]
    if (stable := survey.stable) and stable is not survey.new:
        may_grow = stalled or not replaced
        candidates += [stable] * ((policy.max_replicas if may_grow else stable.replicas) - len(stable.available))

    for group in candidates:
        if needed_slots <= 0 or free_pods <= 0:
            break
        if group.concurrency <= free_slots:
            goals[group.name] += 1
            needed_slots -= group.concurrency
            free_slots -= group.concurrency
            free_pods -= 1
    return goals


def _new_goal(survey: Survey, budget: Budget, old_goals: Replicas, *, stalled: bool) -> int:
    """Rule 3. At a target of zero, one trial pod lets a release prove itself before it displaces the stable one.

    A first revision starts no trial pod, but keeps one that it has: on short, rare jobs it might never become stable.
    """
    on_trial = survey.stable is not survey.new if survey.stable else survey.new.replicas > 0 and not stalled
    trial_pods = min(1, budgets.ceiling(budget.policy)) if on_trial and not budget.policy.switched_off else 0
    wanted = max(budget.target, trial_pods)
    old = [(group, old_goals[group.name]) for group in survey.old]
    return max(0, min(wanted, budget.room_in_surge(old), budget.room_under_ceilings(old, survey.new.concurrency)))


def _spared_while_booting(survey: Survey, goals: Replicas, fleet: Fleet, policy: Policy) -> Replicas:
    """Rule 8: the goals that must be higher for now. A spared pod holds its place, as it would if it were draining."""
    spared = {}
    for group in survey.groups:
        kept = victims.sparing_booting_pods(
            group, goals[group.name], fleet.work, policy, replacing=survey.old_in_service
        )
        if kept > goals[group.name]:
            spared[group.name] = kept
    return spared


def _lowerings(survey: Survey, goals: Replicas, fleet: Fleet, policy: Policy) -> list[Scale]:
    return [
        Scale(
            group.name, goal, victims.deletion_costs(group, goal, fleet.work, policy, replacing=survey.old_in_service)
        )
        for group in survey.groups
        if (goal := goals[group.name]) < group.replicas
    ]


def _raises(survey: Survey, goals: Replicas, budget: Budget) -> list[Scale]:
    """Rule 4. A lowering in the same step frees no room: its pods have yet to drain."""
    wanting = [group for group in survey.groups if goals[group.name] > group.replicas]
    if not wanting:
        return []
    footprint = [(group, group.footprint) for group in survey.groups]
    replicas = [(group, min(group.replicas, goals[group.name])) for group in survey.groups]
    raises = []
    for group in wanting:
        room = budget.room_under_ceilings(footprint, group.concurrency)
        if group is survey.new and survey.rolling:
            # Replacements wait for the surge. Pods that meet demand do not.
            room = min(room, max(budget.room_in_surge(footprint), budget.room_under_floor(replicas)))
        added = min(goals[group.name] - group.replicas, room)
        if added > 0:
            raises.append(Scale(group.name, group.replicas + added))
            footprint.append((group, added))
            replicas.append((group, added))
    return raises


def _cancelled_unseen(survey: Survey, goals: Replicas, now: float) -> tuple[Unseen, ...]:
    """Rule 1. These hold their places for a while, which delays only a raise that needs those very places."""
    return tuple(
        Unseen(group.name, pods, now + CACHE_LAG_SECONDS)
        for group in survey.groups
        if (pods := group.replicas - max(goals[group.name], len(group.serving))) > 0
    )


def _clock_is_running(survey: Survey, progress: Progress) -> bool:
    return (
        progress.stuck_since is not None
        or bool(progress.unseen)
        or any(
            len(group.available) < len(group.serving)
            and len(group.available) < sum(pod.ready_since is not None for pod in group.serving)
            for group in survey.groups
        )
    )


def _waiting_for(survey: Survey, goals: Replicas, raises: list[Scale], *, kept_for_jobs: int, starting_up: bool) -> str:
    replicas = {group.name: group.replicas for group in survey.groups} | {s.revision: s.replicas for s in raises}
    if any(replicas[name] < goal for name, goal in goals.items()):
        if starting_up:
            return "a full view of the pods after the operator's start"
        if draining := sum(group.draining for group in survey.groups):
            return _to_finish(draining)
        return "pods that were just cancelled to be gone"
    for group in reversed(survey.groups):
        if (missing := goals[group.name] - len(group.available)) > 0:
            return f"{_pods(missing, 'new' if group is survey.new and survey.rolling else '')} to become available"
    if kept_for_jobs:
        return f"jobs older than the drain timeout to end before stopping {_pods(kept_for_jobs, 'more')}"
    if draining := sum(group.draining for group in survey.old):
        return _to_finish(draining)
    if any(goals[group.name] for group in survey.old):
        return "another release, as this one has no room to try again"
    return ""


def _to_finish(draining: int) -> str:
    return f"{_pods(draining, 'draining')} to finish {'its' if draining == 1 else 'their'} jobs"


def _pods(count: int, kind: str) -> str:
    return " ".join(filter(None, (str(count), kind, "pod" if count == 1 else "pods")))
