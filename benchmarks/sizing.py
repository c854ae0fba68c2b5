"""Cost and waits of the sizing law against KEDA, in simulation.

python -m benchmarks.sizing TRACES             real traces, with fresh readings and with readings 6 s old
python -m benchmarks.sizing TRACES --perturb   the same jobs, with other settings
python -m benchmarks.sizing                    made-up traffic that the law's constants were not chosen on

TRACES is a folder of NAME.csv.gz files and a scenarios.json that gives, for each name, concurrency, startup_s,
target_wait_s and max_replicas, and optionally keda_tuned: the pod-seconds of the best KEDA settings in hindsight.
Cost, waste and starts are ratios to default KEDA; waste is the pod-seconds beyond the work itself.
"""

import argparse
import json
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from workerpool.simulation import keda, pool, reader, shapes
from workerpool.simulation.readings import Readings
from workerpool.simulation.replay import replay
from workerpool.simulation.scenario import Scenario, scenario_for
from workerpool.simulation.trace import trace_of

STALE = Readings(age_seconds=6)
HOURS = 4

Case = tuple[str, Scenario, float | None]


def real_cases(folder: Path, *, perturb: bool = False) -> Iterator[Case]:
    for name, facts in json.loads((folder / "scenarios.json").read_text()).items():
        scenario = scenario_for(
            reader.read_trace(folder / f"{name}.csv.gz").trace,
            concurrency=facts["concurrency"] + perturb,
            startup_seconds=facts["startup_s"] * (1.25 if perturb else 1),
            target_wait_seconds=facts["target_wait_s"] * (0.8 if perturb else 1),
            max_replicas=facts["max_replicas"],
        )
        yield name, scenario, None if perturb else facts.get("keda_tuned")


def made_up_cases() -> Iterator[Case]:
    chance = random.Random(0)

    def case(
        name: str, rate_at: Callable[[float], float], length: Callable[[], float], terms: tuple[int, int, int]
    ) -> Case:
        arrivals = shapes.poisson(rate_at, HOURS * 3600, chance)
        trace = trace_of(arrivals, [length() for _ in arrivals])
        concurrency, startup, wait = terms
        scenario = scenario_for(
            trace, concurrency=concurrency, startup_seconds=startup, target_wait_seconds=wait, max_replicas=400
        )
        return f"{name} (c={concurrency} D={startup} W={wait})", scenario, None

    def about(seconds: float) -> Callable[[], float]:
        return lambda: chance.gammavariate(2, seconds / 2)

    yield case("sawtooth", lambda time: 0.1 + time % 2400 / 1200, about(25), (3, 25, 45))
    yield case("square wave", lambda time: 2 if time % 1800 < 600 else 0.2, about(10), (1, 10, 20))
    yield case("cron spikes", lambda time: 20 if time % 900 < 10 else 0.05, about(15), (4, 20, 60))
    yield case("flash crowds", lambda time: 0.3 + 6 * math.exp(-(time % 3600) / 200), about(6), (2, 15, 30))
    yield case("two kinds", lambda _: 0.5, lambda: 600 if chance.random() < 0.03 else 3, (2, 30, 30))
    yield case("Pareto lengths", lambda _: 0.4, lambda: min(8 * chance.paretovariate(1.3), 3000), (1, 20, 40))
    yield case("tiny jobs", lambda time: 4 + 3 * math.sin(time / 700), about(0.3), (1, 10, 10))
    yield case("trickle", lambda _: 1 / 120, about(30), (1, 15, 30))
    yield case("slow pods", lambda time: 0.6 + 0.4 * math.sin(time / 1500), about(45), (2, 180, 30))
    yield case("slow pods, square wave", lambda time: 1 if time % 3600 < 900 else 0.1, about(20), (2, 90, 20))


def report(cases: Iterator[Case]) -> None:
    print("| Trace | Pod-seconds | In time | In time, 6 s old | KEDA in time | Cost | Waste | Starts | Cost, tuned |")
    print("|---" * 9 + "|")
    columns: list[list[float]] = [[], [], [], []]
    for name, scenario, tuned in cases:
        ours, theirs = replay(scenario, pool.Pool(scenario)), replay(scenario, keda.Keda(scenario))
        stale = replace(scenario, readings=STALE)
        shares = (ours.within_target, replay(stale, pool.Pool(stale)).within_target, theirs.within_target)
        least = scenario.least_pod_seconds
        ratios = [
            ours.pod_seconds / theirs.pod_seconds,
            (ours.pod_seconds - least) / (theirs.pod_seconds - least),
            max(ours.pod_starts, 1) / max(theirs.pod_starts, 1),
            *([ours.pod_seconds / tuned] if tuned else []),
        ]
        for column, ratio in zip(columns, ratios, strict=False):
            column.append(ratio)
        cells = [f"{ours.pod_seconds:,.0f}", *(f"{share:.1%}" for share in shares), *(f"{each:.2f}" for each in ratios)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    means = " | ".join(f"{geometric_mean(column):.3f}" for column in columns if column)
    print(f"| Geometric mean | | | | | {means} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", type=Path, nargs="?")
    parser.add_argument("--perturb", action="store_true", help="one more slot a pod, 25%% slower pods, 20%% less wait")
    options = parser.parse_args()
    report(real_cases(options.traces, perturb=options.perturb) if options.traces else made_up_cases())
