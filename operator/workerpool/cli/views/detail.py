"""One pool in full."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from workerpool.api.units import count, format_duration
from workerpool.cli.views.snapshot import Snapshot
from workerpool.cli.views.words import known, plain, state_style

BAR_WIDTH = 20
LABEL_WIDTH = 10


def detail(pool: Snapshot, *, most_pods: int | None = None) -> RenderableType:
    sections = Table.grid()
    sections.add_column(style="bold", width=LABEL_WIDTH, no_wrap=True)
    sections.add_column(overflow="fold")
    for problem in pool.problems:
        sections.add_row(Text("Problem", "red"), plain(f"{problem.reason}: ", "red") + plain(problem.message))
    if pool.status.observed_generation >= 0:
        parts = {
            "Size": _size(pool),
            "Inputs": _inputs(pool),
            "Queue": _queue(pool),
            "Pods": _pods(pool),
            "Rollout": _rollout(pool),
            "Draining": _draining(pool, most_pods),
        }
        for label, part in parts.items():
            if lines := list(part):
                sections.add_row(label, Group(*lines))
    title = Text.assemble(plain(pool.key, "bold"), "  ", plain(pool.state, f"bold {state_style(pool.state)}"))
    return Group(title, "", sections)


def _size(pool: Snapshot) -> Iterator[Text]:
    yield plain(pool.status.explanation or "not known yet")
    limit = pool.status.condition("ScalingLimited")
    if limit and limit.reason in ("Paused", "FixedReplicas"):
        yield plain(limit.message, "yellow")


def _inputs(pool: Snapshot) -> Iterator[RenderableType]:
    spec, load = pool.spec, pool.load
    if not (spec and spec.source):
        return
    measured, written = Text("measured", "green"), Text("from the spec", "dim")

    def guessed(why: str) -> Text:
        return Text(f"guessed, {why}", "yellow")

    guess = format_duration(spec.scaling.service_time or spec.drain.timeout)
    origin = "from serviceTime" if spec.scaling.service_time else "from drain.timeout"
    rate = f"{load.arrival_rate} jobs/s" if load.arrival_rate else "-"
    rows = Table.grid(padding=(0, 2))
    for label, value, whence in (
        ("arrivals", rate, measured if load.arrival_rate else Text("unknown", "yellow")),
        ("job time", load.service_time or guess, measured if load.service_time else guessed(origin)),
        ("start-up", load.startup_time or "-", measured if load.startup_time else guessed("no start seen yet")),
        ("target wait", format_duration(spec.scaling.target_wait), written),
        ("concurrency", f"{spec.concurrency} a pod", written),
    ):
        rows.add_row(label, plain(value), whence)
    yield rows


def _queue(pool: Snapshot) -> Iterator[Text]:
    load = pool.load
    if load.waiting is None:
        if "source" in pool.body["spec"]:
            yield Text("cannot be read", "yellow")
        return
    parts = [f"{load.waiting} waiting"]
    parts += [f"the oldest for {load.oldest_wait}"] if load.waiting and load.oldest_wait else []
    parts += [f"{load.running} running"] if load.running is not None else []
    parts += [count(load.dead_letters, "dead letter")] if load.dead_letters else []
    yield plain(", ".join(parts))


def _pods(pool: Snapshot) -> Iterator[Text]:
    status = pool.status
    line = f"{known(status.ready_replicas)} ready of {known(status.desired_replicas)} wanted"
    if starting := (status.replicas or 0) - (status.ready_replicas or 0):
        line += f", {starting} not ready"
    if status.terminating_replicas:
        line += f", {status.terminating_replicas} draining"
    yield plain(line + (f"; maxReplicas is {pool.spec.scaling.max_replicas}" if pool.spec else ""))
    for problem, pods in Counter(seen.problem for seen in pool.pods if seen.problem).most_common():
        yield plain(f"{count(pods, 'pod')} in {problem}", "red")
    if status.original:
        name = pool.body["spec"].get("templateFrom", {}).get("deployment")
        runs = "does not exist" if status.original.replicas is None else f"runs {status.original.replicas}"
        yield plain(f"the template's Deployment, {name}, {runs}")


def _rollout(pool: Snapshot) -> Iterator[Text]:
    status, ready = pool.status, pool.status.condition("Ready")
    if not (ready and status.update_revision) or pool.state == "Paused":
        return
    if pool.state != "RollingOut" and status.current_revision in (None, status.update_revision):
        yield plain(ready.message if pool.state == "Ready" else f"revision {status.update_revision}")
        return
    updated, wanted = status.updated_replicas or 0, max(status.desired_replicas or 0, 1)
    done = round(BAR_WIDTH * min(updated / wanted, 1))
    yield Text.assemble(("█" * done, "cyan"), ("░" * (BAR_WIDTH - done), "dim"), f" {updated} of {wanted} pods are new")
    serving = Counter(seen.revision for seen in pool.pods if not seen.stop)
    old = [f"{revision} ({pods})" for revision, pods in sorted(serving.items()) if revision != status.update_revision]
    yield plain(f"from {', '.join(old)} to {status.update_revision}" if old else f"to {status.update_revision}")
    waiting = ready.message.removeprefix(f"rolling out revision {status.update_revision}").strip(": ")
    if pool.state == "RollingOut" and waiting:
        yield plain(waiting, "cyan")


def _draining(pool: Snapshot, most: int | None) -> Iterator[RenderableType]:
    if pool.pods_unread:
        yield plain(f"the pods cannot be listed: {pool.pods_unread}", "yellow")
    draining = pool.draining
    for seen, stop in draining[:most]:
        left, so_far = round(stop.deadline - pool.at), format_duration(max(0, round(pool.at - stop.asked_at)))
        deadline = datetime.fromtimestamp(stop.deadline).strftime("%H:%M:%S" if abs(left) < 43200 else "%d %b %H:%M")
        if left < 0:
            times = Text(f"{format_duration(-left)} past its deadline: check its node and finalizers", "red")
        else:
            words = f"for {so_far}; deadline {deadline}, in {format_duration(left)}"
            times = Text(words, "yellow" if left < 60 else "dim")
        yield Columns([plain(seen.pod.name), times], padding=(0, 2))
    if most is not None and (more := len(draining[most:])):
        yield Text(f"and {more} more", "dim")
