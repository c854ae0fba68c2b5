"""One SELECT that gives a whole reading, as JSON, from any layout of tables."""

from collections.abc import Iterable
from dataclasses import dataclass

from workerpool.sizing.sample import DUE_HORIZON_SECONDS, MOST_DUE_TIMES

MOST_COUNTED = 100_000
MOST_RUNNING_LISTED = 5000
RECENT_SECONDS = 15

SNAPSHOT = "txid_current_snapshot()::text"
"""It changes whenever a transaction that wrote anything ends."""
NOW = "statement_timestamp()"
RECENTLY = f"{NOW} - interval '{RECENT_SECONDS} s'"
SOON = f"{NOW} + interval '{DUE_HORIZON_SECONDS} s'"


@dataclass(frozen=True)
class Layout:
    """Where a schema keeps each kind of job. The first five are SELECTs, with the columns that are named below."""

    waiting: str
    """`since`, for each job that could start now."""
    running: str | None = None
    """`id`, `worker`, `since` and `abandoned`, in that order."""
    delayed: str | None = None
    """`at`, for each job that waits, or will."""
    finished: str | None = None
    """`at`, for each job that has ended."""
    dead: str | None = None

    oldest: str = "min(waiting.since)"
    paused: str = "false"
    redelivery_seconds: str = "NULL"
    optional_columns: str = ""
    """Values for columns that some versions lack. A bare column name falls back on the query around it."""


def statement(layout: Layout) -> str:
    fields = {
        "waiting": f"""(
            SELECT json_build_array(count(*), {_age(layout.oldest)})
            FROM ({layout.waiting} LIMIT {MOST_COUNTED}) waiting)""",
        "snapshot": SNAPSHOT,
        "paused": layout.paused,
        "redelivery": layout.redelivery_seconds,
    }
    if layout.running:
        fields["running"] = _count(layout.running)
        fields["held"] = f"""(
            SELECT json_agg(json_build_array(left(id::text, 64), left(worker::text, 200), {_age("since")}, abandoned))
            FROM ({layout.running} LIMIT {MOST_RUNNING_LISTED}) running (id, worker, since, abandoned))"""
    if layout.delayed:
        fields["due"] = f"""ARRAY(
            SELECT -{_age("at")} FROM ({layout.delayed}) delayed
            WHERE at > {NOW} AND at <= {SOON} ORDER BY at LIMIT {MOST_DUE_TIMES})"""
    if layout.finished:
        fields["finished"] = f"""ARRAY(
            SELECT json_build_array(floor(extract(epoch FROM at)), count(*))
            FROM (SELECT at FROM ({layout.finished}) finished
                  WHERE at > {RECENTLY} AND at <= {SOON} LIMIT {MOST_COUNTED}) recent
            GROUP BY floor(extract(epoch FROM at)))"""
    if layout.dead:
        fields["dead"] = _count(layout.dead)
    fields["took"] = f"extract(epoch FROM clock_timestamp() - {NOW})"
    pairs = ",\n".join(f"'{name}', {value}" for name, value in fields.items())
    return f"SELECT json_build_object({pairs})::text FROM (SELECT {layout.optional_columns}) optional"


def _count(rows: str) -> str:
    return f"(SELECT count(*) FROM ({rows} LIMIT {MOST_COUNTED}) counted)"


def _age(time: str) -> str:
    """Null for `infinity`, which some applications use for "never"."""
    seconds = f"extract(epoch FROM {NOW}) - extract(epoch FROM ({time})::timestamptz)"
    return f"nullif(nullif(({seconds})::float8, 'Infinity'), '-Infinity')"


def identifier(*parts: str | None) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts if part)


def literal(text: str) -> str:
    """Unlike a parameter, it takes the column's type, whether text, enum or number, and matches a partial index."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def among(column: str, values: Iterable[str] | None) -> str:
    return f"{column} IN ({', '.join(map(literal, values))})" if values else "true"
