"""The law's answer as one sentence."""

from workerpool.api.units import count, format_duration, format_number
from workerpool.sizing.goal import Goal
from workerpool.sizing.law import Sizing


def explain(sizing: Sizing, goal: Goal) -> str:
    sample, pods = sizing.sample, count(sizing.wanted, "pod")
    if sample is None or sizing.cause == "blind":
        return f"the queue cannot be read, so the size holds: {pods}"
    measured = sizing.load.service_seconds
    service = format_duration(measured) if measured else f"{format_duration(goal.guessed_service_seconds)} (a guess)"
    jobs = f"{sample.waiting} waiting and {sample.running or 0} running"
    wait = format_duration(goal.target_wait_seconds)
    match sizing.cause:
        case "steady":
            rate = sizing.load.arrival_rate or 0
            at_once = format_number(rate * (measured or goal.guessed_service_seconds))
            return (
                f"{format_number(rate)} jobs/s x {service} = {at_once} jobs at once; {goal.concurrency} a pod: {pods}"
            )
        case "backlog":
            return f"{jobs} at {service} a job, to start within {wait}; {goal.concurrency} a pod: {pods}"
        case "late":
            return f"{jobs}, and a job has waited over {wait}, so it gets a free slot: {pods}"
        case "orphans":
            return f"{count(sample.orphaned, 'job')} left by workers that are gone, for a live one to reclaim: {pods}"
        case "shrinking":
            return f"{jobs}; shrinking as pods stay idle: {pods}"
        case "idle":
            return f"no jobs waiting or running: {pods}"
