"""Load, pods and waits over time, as a picture."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from workerpool.api.units import format_duration
from workerpool.simulation.comparison import Comparison, describe, share_in_time
from workerpool.simulation.replay import percentile
from workerpool.simulation.trace import Trace

BINS = 360
POOL, KEDA, STATIC, LOAD = "#0072b2", "#e69f00", "#555555", "#c9cfd6"
"""Told apart with any kind of colour blindness."""


def draw(comparison: Comparison, path: Path) -> None:
    scenario = comparison.scenario
    trace, target = scenario.trace, scenario.goal.target_wait_seconds
    span = max(trace.arrivals[-1], 60.0)
    unit, per = ("days", 86400) if span > 4 * 86400 else ("hours", 3600) if span > 3 * 3600 else ("minutes", 60)
    width = span / BINS
    edges = [width * index for index in range(BINS + 1)]
    firsts = [*(bisect_left(trace.arrivals, edge) for edge in edges[:-1]), len(trace)]
    times = [edge / per for edge in edges]
    middles = [(begin + end) / 2 for begin, end in pairwise(times)]

    figure = Figure(figsize=(11, 7.5), dpi=130, layout="constrained")
    load, pods, waits = figure.subplots(3, sharex=True, height_ratios=(2, 4, 3))
    figure.suptitle(describe(scenario), x=0.01, ha="left", fontsize=11)

    load.stairs([(last - first) / width for first, last in pairwise(firsts)], times, fill=True, color="#8793a1")
    _label(load, "Arrivals (jobs/s)")

    busy = [jobs / scenario.goal.concurrency for jobs in _bin_means(_jobs_running(trace), edges)]
    pods.stairs(busy, times, fill=True, color=LOAD, label="The work itself")
    styles = ({"color": POOL, "zorder": 4, "linewidth": 1.4}, {"color": KEDA, "zorder": 3, "linewidth": 1.2})
    for (title, outcome), style in zip(comparison.by_title.items(), styles, strict=False):
        cost = f"{title}: {outcome.pod_seconds / 3600:,.1f} pod-hours"
        pods.stairs(_bin_means(outcome.pods, edges), times, baseline=None, label=cost, **style)
        worst = [_p95(outcome.waits[first:last]) for first, last in pairwise(firsts)]
        in_time = f"{title}: {share_in_time(outcome)} in time"
        waits.scatter(middles, worst, s=8, clip_on=False, label=in_time, **(style | {"linewidth": 0}))
    title, fixed = list(comparison.by_title.items())[-1]
    pods.axhline(fixed.peak_pods, color=STATIC, ls=":", label=f"{title}: {fixed.pod_seconds / 3600:,.1f} pod-hours")
    pods.yaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    _label(pods, "Pods")

    waits.axhline(target, color=STATIC, ls="--", linewidth=1, label=f"Target: {format_duration(target)}")
    _label(waits, "p95 wait (s)")
    waits.set(xlim=(0, times[-1]), xlabel=f"{unit.capitalize()}, in steps of {format_duration(width)}")
    figure.align_ylabels()
    figure.savefig(path, format=path.suffix[1:].lower())


def _label(axes: Axes, title: str) -> None:
    axes.set_ylabel(title, fontsize=9)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#eceff2")
    axes.set_axisbelow(True)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9, borderaxespad=0.1)


def _p95(waits: Sequence[float]) -> float:
    return percentile(sorted(waits), 0.95) if waits else math.nan


def _jobs_running(trace: Trace) -> list[tuple[float, int]]:
    """If no job ever waited."""
    ends = sorted(map(sum, zip(trace.arrivals, trace.services, strict=True)))
    return [(time, bisect_right(trace.arrivals, time) - bisect_right(ends, time)) for time in _thinned(trace, ends)]


def _thinned(trace: Trace, ends: list[float]) -> list[float]:
    """The moments at which the count changes, or enough of them for a picture."""
    stride = max(1, len(trace) // 50_000)
    return sorted([*trace.arrivals[::stride], *ends[::stride]])


def _bin_means(steps: Sequence[tuple[float, int]], edges: list[float]) -> list[float]:
    """Of a count that holds each value until its next step."""
    times = [time for time, _ in steps]
    areas = [0.0, *accumulate(value * (end - begin) for (begin, value), (end, _) in pairwise(steps))]

    def area_until(time: float) -> float:
        step = bisect_right(times, time) - 1
        return areas[step] + steps[step][1] * (time - times[step]) if step >= 0 else 0.0

    return [(area_until(end) - area_until(begin)) / (end - begin) for begin, end in pairwise(edges)]
