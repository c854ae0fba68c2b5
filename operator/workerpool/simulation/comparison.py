"""One scenario under a WorkerPool, default KEDA and a static fleet, as figures and as text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial

from workerpool.api.names import Json
from workerpool.api.units import count, format_duration
from workerpool.simulation import static
from workerpool.simulation.keda import Keda
from workerpool.simulation.pool import Pool
from workerpool.simulation.replay import Outcome, replay
from workerpool.simulation.scenario import Scenario


@dataclass(frozen=True, slots=True)
class Comparison:
    scenario: Scenario
    pool: Outcome
    keda: Outcome
    static: Outcome

    @property
    def by_title(self) -> dict[str, Outcome]:
        fixed = f"Static, {count(self.static.peak_pods, 'pod')}"
        return {"WorkerPool": self.pool, "KEDA, default": self.keda, fixed: self.static}


def compare(scenario: Scenario, on_progress: Callable[[str, float], None] = lambda _stage, _share: None) -> Comparison:
    pool = replay(scenario, Pool(scenario), partial(on_progress, "WorkerPool"))
    keda = replay(scenario, Keda(scenario), partial(on_progress, "KEDA"))
    on_progress("Static fleet", 0)
    return Comparison(scenario, pool, keda, static.replay_static(scenario, static.smallest_fleet(scenario)))


def as_json(comparison: Comparison) -> Json:
    scenario = comparison.scenario
    return _figures(comparison.pool) | {
        "jobs": len(scenario.trace),
        "span_seconds": scenario.trace.arrivals[-1],
        "least_pod_seconds": round(scenario.least_pod_seconds, 3),
        "keda": _figures(comparison.keda),
        "static": _figures(comparison.static),
    }


def _figures(outcome: Outcome) -> Json:
    values = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
    return {name: round(value, 6) for name, value in values.items() if isinstance(value, int | float)}


def describe(scenario: Scenario) -> str:
    trace, goal = scenario.trace, scenario.goal
    service = scenario.least_pod_seconds * goal.concurrency / len(trace)
    return (
        f"{len(trace):,} job{'s' * (len(trace) > 1)} over {format_duration(trace.arrivals[-1])}, "
        f"{format_duration(service)} each on average; {goal.concurrency} a pod, {goal.min_replicas} to "
        f"{count(goal.max_replicas, 'pod')}, {format_duration(scenario.startup_seconds)} to start one"
    )


def as_text(comparison: Comparison) -> Iterator[str]:
    scenario = comparison.scenario
    least, target = scenario.least_pod_seconds, format_duration(scenario.goal.target_wait_seconds)
    rows = [("", "Pod-seconds", "Wasted", f"Within {target}", "p95 wait", "Longest", "Pod starts", "Peak pods")]
    rows += [
        (
            title,
            f"{outcome.pod_seconds:,.0f}",
            f"{1 - least / outcome.pod_seconds if outcome.pod_seconds else 0:.0%}",
            share_in_time(outcome),
            format_duration(outcome.p95_wait_seconds),
            format_duration(outcome.longest_wait_seconds),
            f"{outcome.pod_starts:,}",
            f"{outcome.peak_pods:,}",
        )
        for title, outcome in comparison.by_title.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield describe(scenario) + "\n"
    for title, *cells in rows:
        yield "  ".join([title.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    yield f"\nThe work alone takes {least:,.0f} pod-seconds; the rest is wasted on idle slots and starting pods."
    if comparison.pool.within_target < static.TARGET_SHARE:
        yield f"The pool misses its target of 95% within {target}. {_remedy(comparison)}"


def share_in_time(outcome: Outcome) -> str:
    """Rounded down, so that a miss never reads as 95.0%."""
    return f"{int(outcome.within_target * 1000 + 1e-9) / 10}%"


def _remedy(comparison: Comparison) -> str:
    scenario = comparison.scenario
    if comparison.static.within_target < static.TARGET_SHARE:
        return f"So would all of its {count(scenario.goal.max_replicas, 'pod')}, kept running: raise the ceiling."
    enough = f"--min-replicas {comparison.static.peak_pods} would meet it, and fewer may."
    if scenario.startup_seconds > scenario.goal.target_wait_seconds:
        return f"A pod takes longer to start than a job may wait, so some must be kept warm: {enough}"
    return f"Keep some pods warm: {enough}"
