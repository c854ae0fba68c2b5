"""Small plots of what a watch has seen."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from workerpool.api.status import Status
from workerpool.api.units import format_duration, format_number, parse_duration

SIDE_BY_SIDE_FROM = 100
GAP = 3
_BLOCKS = " ▁▂▃▄▅▆▇█"


class Plot(NamedTuple):
    title: str
    style: str
    value: Callable[[Status], float | None]
    format: Callable[[float], str] = format_number


def _jobs(status: Status) -> float | None:
    load = status.load
    return None if not load or load.waiting is None else load.waiting + (load.running or 0)


def _wait(status: Status) -> float | None:
    load = status.load
    return parse_duration(load.oldest_wait) if load and load.oldest_wait else 0 if load and load.waiting == 0 else None


_PLOTS = (
    Plot("Jobs", "blue", _jobs),
    Plot("Wait", "magenta", _wait, format_duration),
    Plot("Pods", "green", lambda status: (status.replicas or 0) + (status.terminating_replicas or 0)),
)


def plots(history: Sequence[Status], width: int, seconds_apart: float) -> RenderableType:
    """A column for each reading, the latest on the right."""
    wide = width >= SIDE_BY_SIDE_FROM
    columns = (width - 2 * GAP) // 3 if wide else width
    drawn = [_draw(plot, history[-columns:], columns, rows=4 if wide else 1) for plot in _PLOTS]
    caption = Text(f"a column every {format_duration(seconds_apart)}; Ctrl-C to leave", "dim")
    if not wide:
        return Group(*drawn, caption)
    grid = Table.grid(padding=(0, GAP))
    grid.add_row(*drawn)
    return Group(grid, caption)


def _draw(plot: Plot, history: Sequence[Status], columns: int, rows: int) -> RenderableType:
    values = [plot.value(status) for status in history]
    peak = max((value for value in values if value is not None), default=0)
    now = "unknown" if values[-1] is None else plot.format(values[-1])
    title = Text.assemble((plot.title, "bold"), f" {now}", (f"  peak {plot.format(peak)}", "dim"))
    # Zero is a thin line, so that it differs from the gap that stands for unknown.
    eighths = [0 if value is None else 1 + math.ceil(value / (peak or 1) * (8 * rows - 1)) for value in values]
    lines = ("".join(_BLOCKS[min(max(each - 8 * row, 0), 8)] for each in eighths) for row in reversed(range(rows)))
    return Group(title, *(Text(line.ljust(columns), plot.style, no_wrap=True) for line in lines))
