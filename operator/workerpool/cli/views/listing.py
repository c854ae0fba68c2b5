"""A line for each pool. It is padded by hand because rich's Table takes a second over a thousand rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from workerpool.cli.text import printable
from workerpool.cli.views.snapshot import Snapshot
from workerpool.cli.views.words import known, plain, state_style

GAP = "  "


class Column(NamedTuple):
    title: str
    cell: Callable[[Snapshot], object]
    dropped: int = 0
    """The higher, the sooner it gives way in a narrow terminal. At 0 it stays."""


_COLUMNS = (
    Column("NAMESPACE", lambda pool: pool.key.namespace),
    Column("NAME", lambda pool: pool.key.name),
    Column("STATUS", lambda pool: pool.state),
    Column("READY", lambda pool: f"{known(pool.status.ready_replicas)}/{known(pool.status.desired_replicas)}"),
    Column("DRAINING", lambda pool: pool.status.terminating_replicas, 3),
    Column("WAITING", lambda pool: pool.load.waiting, 1),
    Column("RUNNING", lambda pool: pool.load.running, 2),
    Column("OLDEST", lambda pool: pool.load.oldest_wait, 4),
    Column("JOBS/S", lambda pool: pool.load.arrival_rate, 5),
    Column("JOB TIME", lambda pool: pool.load.service_time, 6),
)


def listing(pools: Sequence[Snapshot], width: int, *, namespaces: bool) -> list[Text]:
    columns = list(_COLUMNS if namespaces else _COLUMNS[1:])
    cells = {column: [column.title, *(printable(known(column.cell(pool))) for pool in pools)] for column in columns}
    widths = {column: max(map(len, cells[column])) + len(GAP) for column in columns}
    while sum(widths[column] for column in columns) - len(GAP) > width and any(each.dropped for each in columns):
        columns.remove(max(columns, key=lambda column: column.dropped))
    state_at = sum(widths[column] for column in columns[: 2 if namespaces else 1])
    heading, *lines = (
        Text("".join(cells[column][row].ljust(widths[column]) for column in columns).rstrip())
        for row in range(len(pools) + 1)
    )
    heading.stylize("bold")
    for pool, line in zip(pools, lines, strict=True):
        line.stylize(state_style(pool.state), state_at, state_at + len(pool.state))
    return [heading, *lines]


def problems(pools: Sequence[Snapshot], *, namespaces: bool) -> list[Text]:
    """Pools that share a problem, as those of one broker do, share its line."""
    troubled: dict[tuple[str, str], list[str]] = {}
    for pool in pools:
        for problem in pool.problems:
            troubled.setdefault((problem.reason, problem.message), []).append(
                str(pool.key) if namespaces else pool.key.name
            )
    return [
        Text.assemble(plain(_some_of(names), "bold"), " ", plain(f"{reason}:", "red"), " ", plain(message))
        for (reason, message), names in troubled.items()
    ]


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
