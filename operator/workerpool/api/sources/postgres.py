from typing import Annotated, Literal

from pydantic import Field

from workerpool.api.connection import Connection
from workerpool.api.model import Model, Names, Rule, both_or_neither, exactly_one

Identifier = Annotated[str, Field(min_length=1, max_length=63, pattern=r"^[^\x00]+$")]
Preset = Literal["procrastinate", "pgBoss", "river", "oban", "solidQueue"]


class JobsTable(Model):
    rules = (
        both_or_neither("state_column", "waiting_states", message="stateColumn and waitingStates go together"),
        Rule(
            "runningStates and deadStates need stateColumn",
            "has(self.stateColumn) || !(has(self.runningStates) || has(self.deadStates))",
            lambda table: table.state_column or not (table.running_states or table.dead_states),
        ),
    )

    name: Identifier
    """The table or view, without its schema. Like every name here it is case-sensitive, and needs no quotes."""
    state_column: Identifier | None = None
    """The job's state. Without it, a job waits until `startedAtColumn` is set, and runs until `finishedAtColumn` is
    set or its row is deleted."""
    waiting_states: Names | None = None
    """The states of a job that a worker may take once it is due."""
    running_states: Names | None = None
    """The states of a job that a worker has taken. Leave it out if workers only hold a row lock while they work."""
    dead_states: Names | None = None
    """The states of a job that was given up on. Their count is reported, and adds no pods."""
    id_column: Identifier = "id"
    """The job's unique id, by which running jobs are followed."""
    queue_column: Identifier | None = None
    """The job's queue, for `queues` to choose by."""
    run_at_column: Identifier | None = None
    """The time before which the job must not start. Null means at once."""
    created_at_column: Identifier | None = None
    """When the job was queued."""
    started_at_column: Identifier | None = None
    """When a worker took the job."""
    finished_at_column: Identifier | None = None
    """When the job ended. Without it, jobs that take under a second are measured as longer than they are."""
    worker_column: Identifier | None = None
    """Text with the name or IP address of the pod that took the job, so that idle pods can be told from busy ones."""


class Postgres(Connection):
    rules = (
        *Connection.rules,
        exactly_one("preset", "table", message="set one of preset (a job library) and table (your own table or view)"),
        Rule(
            "queues needs table.queueColumn",
            "!has(self.queues) || !has(self.table) || has(self.table.queueColumn)",
            lambda source: not source.queues or not source.table or source.table.queue_column,
        ),
    )

    preset: Preset | None = None
    """The job library whose tables to read."""
    table: JobsTable | None = None
    """A table or view of your own, with a row for each job. A view can leave out jobs that cannot run yet."""
    schema_name: Identifier | None = None
    """The tables' schema. By default it is `pgboss` for pg-boss, and otherwise the user's search path decides."""
    queues: Names | None = None
    """The queues that the workers serve. By default, all of them."""
