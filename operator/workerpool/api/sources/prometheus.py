from typing import Annotated

from pydantic import Field

from workerpool.api.connection import Connection, ValueFrom
from workerpool.api.model import Duration, Model, at_most_one, written

Query = Annotated[str, Field(min_length=1, max_length=4096)]


class Queries(Model):
    waiting: Query
    """The number of jobs that could start now. If nothing gives the running jobs, count them in here."""
    running: Query | None = None
    """The number of jobs that workers have taken and not finished."""
    running_by_pod: Query | None = None
    """The jobs that each worker holds: a series for each, with the pod's name in the label `pod`."""
    arrival_rate: Query | None = None
    """Jobs that arrive in a second, such as `sum(rate(jobs_enqueued_total[2m]))`."""
    service_time: Query | None = None
    """The recent mean time of a job, in seconds. It may be empty or NaN while no job finishes."""
    oldest_wait: Query | None = None
    """How long the oldest waiting job has waited, in seconds."""
    dead_letters: Query | None = None
    """The number of jobs that were given up on. It is reported, and adds no pods."""


class Prometheus(Connection):
    rules = (
        *Connection.rules,
        at_most_one("bearer_token_from", "password_from", message="set only one of bearerTokenFrom and passwordFrom"),
    )

    queries: Queries
    """A PromQL query for each signal. All but `runningByPod` must give one number."""
    interval: Duration = written("5s")
    """How often to run the queries."""
    max_age: Duration = written("2m")
    """The size holds once the newest sample behind `waiting` or `running` is older than this."""
    bearer_token_from: ValueFrom | None = None
    """Where to find a token to send as `Authorization: Bearer`."""
    tenant: Annotated[str, Field(max_length=150, pattern=r"^[-a-zA-Z0-9!_.*'()|]+$")] | None = None
    """Sent as `X-Scope-OrgID`, for Mimir and Cortex."""
