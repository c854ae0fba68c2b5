"""How the demo looks: a live panel on a terminal, and plain lines anywhere else."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

WIDTH = 80
CHART_WIDTH = 46
SECONDS_PER_COLUMN = 2.5
BAR_WIDTH = 12
PLAIN_LINE_SECONDS = 5
VERSION_STYLE = {"1": "cyan", "2": "magenta"}

console = Console(highlight=False, markup=False)


@dataclass(frozen=True)
class PodRow:
    name: str
    version: str
    ready: bool
    draining: bool
    progress: float | None  # of its job, from 0 to 1


@dataclass(frozen=True)
class Frame:
    seconds: float
    step: str
    explanation: str
    settled: bool
    pods: list[PodRow]
    peak_pods: int
    budget: int
    sent: int
    waiting: int
    running: int
    done: int
    interrupted: int

    @property
    def clock(self) -> str:
        return f"{int(self.seconds // 60)}:{int(self.seconds % 60):02}"


@contextmanager
def show_live() -> Iterator[Callable[[Frame], None]]:
    shown: list[Frame] = []

    def print_line(frame: Frame) -> None:
        is_new_step = not shown or shown[-1].step != frame.step
        if is_new_step:
            print(f"\n{frame.step}")
        if is_new_step or frame.seconds - shown[-1].seconds >= PLAIN_LINE_SECONDS:
            print(f"  {frame.clock}  jobs: {_job_counts(frame)} | pods: {_pod_counts(frame)}", flush=True)
            shown.append(frame)

    def redraw(frame: Frame) -> None:
        shown.append(frame)
        live.update(_panel(shown), refresh=True)

    if console.is_terminal and not console.is_dumb_terminal:
        with Live(console=console, auto_refresh=False) as live:
            yield redraw
    else:
        yield print_line


def show_results(last: Frame, *, drained: int, p95_wait: float, target_wait: float) -> None:
    results = [
        ("Jobs done", last.done, f"of {last.sent}", last.done == last.sent),
        ("Jobs interrupted", last.interrupted, f"{drained} pods were told to stop mid-job", not last.interrupted),
        ("Peak pods", last.peak_pods, f"budget {last.budget}, counting draining pods", last.peak_pods <= last.budget),
        ("p95 wait", f"{p95_wait:.1f} s", f"target {target_wait:g} s", p95_wait <= target_wait),
    ]
    table = Table.grid(padding=(0, 2), pad_edge=True)
    for name, value, note, is_good in results:
        measured = Text(str(value), "bold green" if is_good else "bold red", justify="right")
        table.add_row(name, measured, Text(note, "dim"))
    console.print("\nCounted from the workers' job log and a watch on their pods:", style="bold")
    console.print(table, "")


def _panel(frames: list[Frame]) -> RenderableType:
    frame = frames[-1]
    columns = list({int(past.seconds / SECONDS_PER_COLUMN): past for past in frames}.values())[-CHART_WIDTH:]
    summary = Table.grid(padding=(0, 2))
    summary.add_column(style="bold", no_wrap=True)
    summary.add_row("Jobs", _job_counts(frame))
    summary.add_row("", _chart([past.waiting for past in columns], frame.sent, "yellow", "waiting"))
    summary.add_row("Pods", _pod_counts(frame))
    peak = f"peak {frame.peak_pods}, budget {frame.budget}"
    summary.add_row("", _chart([len(past.pods) for past in columns], frame.budget, "blue", peak))
    summary.add_row("Why", Text(frame.explanation, "italic"))

    # As many cells as the budget allows pods, so that the panel keeps its height.
    cells = [_pod(pod) for pod in sorted(frame.pods, key=lambda pod: (pod.version, pod.name))]
    cells += [Text("·", "dim")] * (frame.budget - len(cells))
    rows = math.ceil(len(cells) / 2)
    fleet = Table.grid(expand=True)
    fleet.add_column(ratio=1, no_wrap=True)
    fleet.add_column(ratio=1, no_wrap=True)
    for pair in zip_longest(cells[:rows], cells[rows:]):
        fleet.add_row(*pair)

    return Panel(
        Group(Text(frame.step, "bold"), "", fleet, "", summary),
        title=f"WorkerPool reports · {frame.clock}",
        title_align="left",
        subtitle="Ctrl-C stops and cleans up",
        subtitle_align="right",
        width=WIDTH,
        padding=(1, 2),
    )


def _pod(pod: PodRow) -> Text:
    style = VERSION_STYLE[pod.version]
    if pod.draining:
        state = ("draining", "bold yellow")
    elif pod.progress is not None:
        state = ("busy", "")
    else:
        state = ("idle" if pod.ready else "starting", "dim")
    filled = 0 if pod.progress is None else max(1, min(BAR_WIDTH, math.ceil(pod.progress * BAR_WIDTH)))
    bar = [("━" * filled, style), ("─" * (BAR_WIDTH - filled), "bright_black")]
    return Text.assemble((f"v{pod.version}", f"bold {style}"), f" {pod.name[-5:]} ", *bar, " ", state)


def _chart(values: list[int], top: int, style: str, caption: str) -> Text:
    levels = " ▁▂▃▄▅▆▇█"
    line = "".join(levels[min(8, math.ceil(8 * value / max(top, 1)))] for value in values)
    return Text.assemble((line.ljust(CHART_WIDTH), style), " ", (caption, "dim"))


def _job_counts(frame: Frame) -> Text:
    interrupted = (f"{frame.interrupted} interrupted", "bold red" if frame.interrupted else "green")
    return Text.assemble(f"{frame.waiting} waiting, {frame.running} running, {frame.done} done, ", interrupted)


def _pod_counts(frame: Frame) -> str:
    current = [pod.version for pod in frame.pods if not pod.draining]
    versions = ", ".join(f"{current.count(version)} on v{version}" for version in VERSION_STYLE)
    return f"{versions}, {len(frame.pods) - len(current)} draining"
