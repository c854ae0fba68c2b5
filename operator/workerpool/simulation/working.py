"""The capacity arithmetic, written out step by step."""

from collections.abc import Iterator

from workerpool.api.units import count
from workerpool.api.units import format_duration as duration
from workerpool.api.units import format_number as number
from workerpool.simulation.capacity import Ceiling, Demand, Level
from workerpool.simulation.shapes import DAY_SECONDS


def show_working(demand: Demand, mean: Level, peak: Level, ceiling: Ceiling | None) -> Iterator[str]:
    levels = {"on average": mean, "at the peak": peak} if demand.peak_factor > 1 else {"on average": mean}
    rate, wait = number(mean.jobs_per_second), duration(demand.target_wait_seconds)
    yield "On average"
    yield f"  {demand.mean_rate * DAY_SECONDS:,.0f} jobs a day / {DAY_SECONDS:,} s = {rate} jobs/s"
    yield from _littles_law(demand, mean)
    if demand.peak_factor > 1:
        yield "\nAt the peak"
        yield f"  {rate} jobs/s x {number(demand.peak_factor)} = {number(peak.jobs_per_second)} jobs/s"
        yield from _littles_law(demand, peak)

    yield f"\nWhat a wait of {wait} saves (Erlang C: jobs arrive at random, so starting them at once takes spare pods)"
    for when, level in levels.items():
        saved = level.pods_without_wait - level.pods_within_target
        yield (
            f"  {when}, 95% start at once with {count(level.pods_without_wait, 'pod')}, "
            f"or within {wait} with {level.pods_within_target}: {saved} fewer ({saved / level.pods_without_wait:.0%})"
        )

    if ceiling:
        yield "\nWhat maxConcurrentJobs costs"
        yield from _under_ceiling(demand, mean, peak, ceiling)
    most = min(peak.pods_within_target, ceiling.pods) if ceiling else peak.pods_within_target
    yield f"\nSet scaling.maxReplicas to {most} or more. `workerpool simulate` adds bursts and start-up time."


def _littles_law(demand: Demand, level: Level) -> Iterator[str]:
    at_once = number(level.jobs_at_once)
    yield f"  {number(level.jobs_per_second)} jobs/s x {duration(demand.service_seconds)} = {at_once} jobs at once"
    yield f"  {at_once} / {demand.concurrency} a pod = {count(level.pods, 'pod')}"


def _under_ceiling(demand: Demand, mean: Level, peak: Level, ceiling: Ceiling) -> Iterator[str]:
    most, wait = number(ceiling.jobs_per_second), duration(demand.target_wait_seconds)
    yield (
        f"  {count(ceiling.pods, 'pod')} x {demand.concurrency} = {ceiling.slots} jobs at once; "
        f"{ceiling.slots} / {duration(demand.service_seconds)} = {most} jobs/s at most"
    )
    if ceiling.within_target_at_mean is None:
        yield f"  {number(mean.jobs_per_second)} jobs/s arrive on average, so the queue never empties"
        yield f"  it takes a limit of {mean.pods_within_target * demand.concurrency} to meet the target on average"
        return
    yield f"  on average, {ceiling.within_target_at_mean:.1%} of jobs start within {wait}"
    if ceiling.within_target_at_peak is None:
        backlog, length = f"{ceiling.backlog_after_peak:,.0f}", duration(demand.peak_seconds)
        excess = f"({number(peak.jobs_per_second)} - {most}) jobs/s"
        yield f"  a peak of {length} leaves {excess} x {length} = {backlog} jobs"
        yield f"  the last of them waits {backlog} / {most} jobs/s = {duration(ceiling.longest_wait_seconds or 0)}"
        yield (
            f"  the queue empties {backlog} / ({most} - {number(mean.jobs_per_second)}) jobs/s = "
            f"{duration(ceiling.catch_up_seconds or 0)} after the peak"
        )
    elif demand.peak_factor > 1:
        yield f"  at the peak, {ceiling.within_target_at_peak:.1%} do"
    if ceiling.pods < peak.pods_within_target:
        yield f"  it takes a limit of {peak.pods_within_target * demand.concurrency} to meet the target throughout"
