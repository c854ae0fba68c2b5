import json
from dataclasses import asdict
from typing import Annotated

import typer

from workerpool.cli import quantities
from workerpool.cli.failure import Misuse
from workerpool.cli.quantities import Output, OutputOption, duration_option


def plan(
    service_time: Annotated[float, duration_option(help="How long a job runs, on average.")],
    jobs_per_day: Annotated[
        float | None, typer.Option(parser=quantities.amount, metavar="JOBS", help="Such as 200000 or 200k.")
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            "--rate", parser=quantities.rate, metavar="RATE", help="In place of --jobs-per-day: 2.5/s, 150/m or 9000/h."
        ),
    ] = None,
    peak: Annotated[
        float,
        typer.Option(
            "--peak", "--peak-factor", parser=quantities.factor, metavar="TIMES", help="The peak rate over the mean."
        ),
    ] = 1,
    peak_duration: Annotated[float, duration_option(help="How long a peak lasts.")] = 3600,
    concurrency: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="Jobs that one pod runs at once.")
    ] = 1,
    target_wait: Annotated[float, duration_option(help="95% of jobs should start within this.", may_be_zero=True)] = 30,
    max_concurrent_jobs: Annotated[
        int | None, typer.Option(min=1, max=1_000_000, metavar="N", help="The most jobs that may run at once.")
    ] = None,
    output: OutputOption = Output.text,
) -> None:
    """Work out, step by step, the pods that a rate of jobs needs."""
    from workerpool.simulation import capacity
    from workerpool.simulation.shapes import DAY_SECONDS
    from workerpool.simulation.working import show_working

    if (jobs_per_day is None) == (rate is None):
        raise Misuse("give one of --jobs-per-day and --rate")
    if max_concurrent_jobs and max_concurrent_jobs < concurrency:
        raise Misuse("--max-concurrent-jobs is below --concurrency, so no pod could run")
    mean_rate = rate or (jobs_per_day or 0) / DAY_SECONDS
    if mean_rate * peak * service_time > capacity.MOST_JOBS_AT_ONCE:
        raise Misuse(f"that is more than the limit of {capacity.MOST_JOBS_AT_ONCE:,} jobs at once: check the units")

    demand = capacity.Demand(mean_rate, peak, peak_duration, service_time, concurrency, target_wait)
    at_mean, at_peak = capacity.level(demand), capacity.level(demand, peak)
    ceiling = capacity.ceiling(demand, max_concurrent_jobs) if max_concurrent_jobs else None
    if output is Output.json:
        parts = {"demand": demand, "mean": at_mean, "peak": at_peak, "ceiling": ceiling}
        print(json.dumps(parts, default=asdict, indent=2))
    else:
        print(*show_working(demand, at_mean, at_peak, ceiling), sep="\n")
