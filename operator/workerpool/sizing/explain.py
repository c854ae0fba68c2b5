"""The law's answer as one sentence, whose arithmetic a reader can check."""

import math

from workerpool.api.units import count, format_duration, format_number
from workerpool.sizing.demand import steady_jobs
from workerpool.sizing.goal import Goal
from workerpool.sizing.law import Sizing
from workerpool.sizing.sample import Sample

STEADY_WITHIN = 0.2
"""A pool this near to Little's law is described by it."""
FEWEST_ARRIVALS = 4


def explain(sizing: Sizing, goal: Goal) -> str:
    sample = sizing.sample
    if sample is None or sizing.blind:
        return f"the queue cannot be read, so the size holds: {count(sizing.wanted, 'pod')}"
    if _is_steady(sizing, sample, goal):
        return _littles_law(sizing, sample, goal)
    sentence, extra = _demand(sizing, sample, goal), sizing.wanted - sizing.demand.pods
    return f"{sentence}, plus {extra} not yet idle for long enough: {sizing.wanted}" if extra else sentence


def _is_steady(sizing: Sizing, sample: Sample, goal: Goal) -> bool:
    load, cause = sizing.load, sizing.demand.cause
    if not (load.arrival_rate and load.service_seconds and sizing.wanted) or sample.paused:
        return False
    pods = load.arrival_rate * load.service_seconds * (1 + goal.headroom) / goal.concurrency
    flowing = load.arrivals >= FEWEST_ARRIVALS and load.flowing
    margin, spare = max(1.5, STEADY_WITHIN * pods), sizing.demand.spare_slots / goal.concurrency
    near = pods - margin <= sizing.wanted <= pods + spare + margin
    return cause == "headroom" or (flowing and near and cause != "stuck")


def _littles_law(sizing: Sizing, sample: Sample, goal: Goal) -> str:
    # The product is that of the figures as they are shown.
    rate = float(format_number(sizing.load.arrival_rate or 0))
    service = sizing.load.service_seconds or 0
    jobs = float(format_number(rate * service))
    sentence = f"{format_number(rate)} jobs/s x {format_duration(service)} = {format_number(jobs)} jobs at once"
    if goal.headroom:
        jobs = float(format_number(jobs * (1 + goal.headroom)))
        sentence += f", or {format_number(jobs)} with {goal.headroom:.0%} headroom"
    exact = jobs / goal.concurrency
    pods = sizing.wanted if abs(sizing.wanted - exact) < 1 else round(exact)
    sentence, extra = f"{sentence}; {_in_pods(jobs, pods, goal)}", sizing.wanted - pods
    if extra < 0:
        return f"{sentence}, less {-extra} while jobs start in time: {sizing.wanted}"
    if not extra:
        return sentence
    if sizing.wanted > sizing.demand.pods:
        return f"{sentence}, plus {extra} not yet idle for long enough: {sizing.wanted}"
    why = "spare, as jobs have started late" if sizing.demand.spare_slots >= 1 else "for the jobs that are there now"
    return f"{sentence}, plus {extra} {why}: {sizing.wanted}"


def _demand(sizing: Sizing, sample: Sample, goal: Goal) -> str:
    demand, pods = sizing.demand, count(sizing.demand.pods, "pod")
    match demand.cause:
        case "idle" if sample.paused:
            return f"the queue is paused, and no job is running: {pods}"
        case "idle":
            return f"no jobs waiting or running: {pods}"
        case "backlog" if not demand.jobs:
            return f"no jobs waiting or running, but some have started late, so a spare stays warm: {pods}"
        case "backlog":
            return _backlog(sizing, sample, goal)
        case "probe":
            return f"{_jobs(sizing, sample)}, and none has been timed yet, so a first batch finds out: {pods}"
        case "steady":
            return f"{_jobs(sizing, sample)}, and they are arriving fast enough to keep {pods} busy"
        case "headroom":
            jobs = steady_jobs(sizing.load, demand.running) * (1 + goal.headroom)
            roomy = f"{format_number(jobs)} with {goal.headroom:.0%} headroom"
            return f"{format_number(demand.running)} running, or {roomy}; {_in_pods(jobs, demand.pods, goal)}"
        case "stuck":
            running, wait = format_number(demand.running), format_duration(goal.target_wait_seconds)
            slots = _in_pods(demand.running + 1, demand.pods, goal)
            return f"{running} running + 1 free slot, as a job has waited over {wait}; {slots}"
        case "orphans":
            return f"{count(sample.orphaned, 'job')} left by workers that are gone, for a live one to reclaim: {pods}"


def _backlog(sizing: Sizing, sample: Sample, goal: Goal) -> str:
    demand, measured = sizing.demand, sizing.load.service_seconds
    if not demand.slots:
        return f"{_jobs(sizing, sample)}, too short to time: {count(demand.pods, 'pod')}"
    service, note = format_duration(demand.service_seconds), ""
    if sizing.load.rough_service_seconds is None:
        note = " (a guess)"
    elif not measured or abs(demand.service_seconds / measured - 1) > STEADY_WITHIN:
        note = " (a rough figure)"
    share = f"{service}{note} / ({service} + {format_duration(demand.patience_seconds)} of waiting)"
    spare = f" + {format_number(demand.spare_slots)} spare" if demand.spare_slots else ""
    slots = demand.slots + demand.spare_slots
    # Rounding must not hide the fraction that costs the last pod.
    shown = max(float(format_number(slots)), (demand.pods - 1) * goal.concurrency + 0.1 * (demand.pods > 1))
    total = f"{shown:.1f}" if shown >= 100 and shown % 1 else format_number(shown)
    return f"({_jobs(sizing, sample)}) x {share}{spare} = {total} jobs at once; {_in_pods(shown, demand.pods, goal)}"


def _jobs(sizing: Sizing, sample: Sample) -> str:
    demand = sizing.demand
    running = math.ceil(demand.running)
    waiting = math.ceil(demand.jobs) - demand.due - running
    parts = ["the queue is paused: 0 can start" if sample.paused else f"{waiting} waiting", f"{running} running"]
    return " + ".join([*parts, f"{demand.due} about to fall due"] if demand.due else parts)


def _in_pods(jobs: float, pods: int, goal: Goal) -> str:
    left_over = pods * goal.concurrency - jobs
    rounded = "" if abs(left_over) < 1e-9 else " (rounded up)" if left_over > 0 else " (rounded down)"
    return f"{goal.concurrency} a pod: {count(pods, 'pod')}{rounded}"
