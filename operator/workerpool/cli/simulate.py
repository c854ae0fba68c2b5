import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workerpool.cli import quantities
from workerpool.cli.failure import Failure, Misuse
from workerpool.cli.quantities import Output, OutputOption, duration_option
from workerpool.cli.text import say

if TYPE_CHECKING:
    from workerpool.simulation.columns import Layout
    from workerpool.simulation.trace import Trace

PLOT_FORMATS = (".png", ".svg", ".pdf")


class Shape(StrEnum):
    steady = "steady"
    daily = "daily"
    burst = "burst"


class Unit(StrEnum):
    ns = "ns"
    us = "us"
    ms = "ms"
    s = "s"
    m = "m"
    h = "h"
    d = "d"


Column = Annotated[str | None, typer.Option(metavar="NAME", help="For a header that does not make it plain.")]


def simulate(
    trace: Annotated[
        Path | None, typer.Argument(metavar="TRACE", help="CSV, plain or gzipped, with a row for each job.")
    ] = None,
    pool: Annotated[str | None, typer.Option(metavar="FILE", help="A WorkerPool to take the settings from.")] = None,
    name: Annotated[str | None, typer.Option(help="Which WorkerPool, if the file has several.")] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Jobs that one pod runs at once.  [default: 1]")
    ] = None,
    startup: Annotated[float, duration_option(help="From a pod's creation to its first job.", may_be_zero=True)] = 30,
    target_wait: Annotated[
        float | None, duration_option(help="95% of jobs should start within this.  [default: 30]")
    ] = None,
    min_replicas: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Pods to keep with no work.  [default: 0]")
    ] = None,
    max_replicas: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most pods to run.  [default: 1000]")
    ] = None,
    max_concurrent_jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most jobs that may run at once.")
    ] = None,
    drain_timeout: Annotated[float | None, duration_option(help="[default: the trace's longest job]")] = None,
    reading_age: Annotated[float, duration_option(help="How late the broker's figures are.", may_be_zero=True)] = 0,
    shape: Annotated[Shape | None, typer.Option(help="A made-up day, in place of a trace.  [default: daily]")] = None,
    jobs_per_day: Annotated[
        float | None, typer.Option(parser=quantities.amount, metavar="JOBS", help="For a shape.  [default: 50000]")
    ] = None,
    service_time: Annotated[float | None, duration_option(help="A shape's mean job.  [default: 30]")] = None,
    arrival_column: Column = None,
    duration_column: Column = None,
    start_column: Column = None,
    finish_column: Column = None,
    time_unit: Annotated[Unit | None, typer.Option(help="Of times that are bare numbers.")] = None,
    duration_unit: Annotated[Unit | None, typer.Option(help="Of durations that are bare numbers.")] = None,
    time_format: Annotated[str | None, typer.Option(help="For strptime, such as '%m/%d/%Y %H:%M:%S'.")] = None,
    seed: Annotated[int, typer.Option(help="For shapes, and the spread of start-up times.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw load, pods and waits into a .png, .svg or .pdf.")] = None,
    output: OutputOption = Output.text,
) -> None:
    """Replay jobs through a pool, beside KEDA and a static fleet."""
    from workerpool.cli import pool_file
    from workerpool.simulation import comparison
    from workerpool.simulation.columns import Layout
    from workerpool.simulation.readings import Readings
    from workerpool.simulation.scenario import Scenario, spec_body
    from workerpool.simulation.trace import SimulationError

    if trace and not shape and str(trace) in list(Shape) and not trace.exists():
        trace, shape = None, Shape(str(trace))
    if trace and (shape or jobs_per_day or service_time):
        raise Misuse("--shape, --jobs-per-day and --service-time make up traffic: leave out either them or the trace")
    if trace and trace.suffix in (".yaml", ".yml"):
        raise Misuse(f"a trace is CSV: to take the settings from a manifest, write --pool {trace}")
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise Misuse(f"--plot {plot}: end the name with one of {', '.join(PLOT_FORMATS)}")
    if plot and not plot.parent.is_dir():
        raise Failure(f"--plot {plot}: there is no folder {plot.parent}")
    layout = Layout(arrival_column, duration_column, start_column, finish_column, time_unit, duration_unit, time_format)
    spec_changes = {"concurrency": concurrency, "drain": drain_timeout and {"timeout": f"{drain_timeout:f}s"}}
    scaling_changes = {
        "targetWait": target_wait and f"{target_wait:f}s",
        "minReplicas": min_replicas,
        "maxReplicas": max_replicas,
        "maxConcurrentJobs": max_concurrent_jobs,
    }

    try:
        body = pool_file.read_pool(pool, name) if pool else None
        with _progress() as show_progress:
            show_progress("Reading", 0)
            jobs = _read(trace, layout) if trace else _make_up(shape, jobs_per_day or 50_000, service_time or 30, seed)
            body = body or spec_body(jobs, concurrency=1, target_wait_seconds=30, max_replicas=1000)
            spec = pool_file.with_changes(body, spec_changes, scaling_changes)
            if spec.replicas is not None:
                _note("spec.replicas overrides sizing; this is what the pool would do without it")
            result = comparison.compare(Scenario(jobs, spec, startup, Readings(reading_age), seed), show_progress)
    except SimulationError as error:
        raise Failure(str(error)) from None

    if output is Output.json:
        print(json.dumps(comparison.as_json(result), indent=2))
    else:
        print(*comparison.as_text(result), sep="\n")
    if plot:
        from workerpool.simulation.plot import draw

        try:
            draw(result, plot)
        except OSError as error:
            raise Failure(f"--plot {plot}: {error.strerror}") from None


def _read(path: Path, layout: "Layout") -> "Trace":
    from workerpool.simulation.reader import read_trace

    file = read_trace(path, layout)
    for note in file.notes:
        _note(note)
    return file.trace


def _make_up(shape: Shape | None, jobs_per_day: float, service_seconds: float, seed: int) -> "Trace":
    from workerpool.simulation.reader import MOST_LINES
    from workerpool.simulation.shapes import shaped_trace

    if jobs_per_day > MOST_LINES:
        raise Misuse(f"--jobs-per-day is above the limit of {MOST_LINES:,}")
    if not shape:
        _note("no trace was given, so this is --shape daily; there are also steady and burst")
    return shaped_trace(shape or Shape.daily, jobs_per_day, service_seconds, seed)


def _note(text: str) -> None:
    say(f"note: {text}")


@contextmanager
def _progress() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)
