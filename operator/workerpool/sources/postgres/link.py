"""One PostgreSQL connection for many pools: statements asked for at the same moment share a transaction."""

import asyncio
import re
from typing import Any, cast

import asyncpg
from asyncpg.connect_utils import SessionAttribute

from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError, connection_failure
from workerpool.sources.postgres.wire import Wire

SCHEMES = {"postgresql": Scheme(5432), "postgres": Scheme(5432)}
TIMEOUT_SECONDS = 4
STATEMENT_SECONDS = 3

# Nothing outlasts the transaction, so PgBouncer can pool the connection. Times with no zone are read as UTC.
_BEGIN = f"""BEGIN READ ONLY; SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s'; SET LOCAL timezone = 'UTC';
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"""


class TooSlowError(SourceError):
    pass


class PostgresLink:
    def __init__(self, endpoint: Endpoint) -> None:
        if not endpoint.username:
            raise SourceError("InvalidSource", "PostgreSQL needs a user name: put it in the URL, or set usernameFrom")
        self._endpoint = endpoint
        self._wire = Wire(endpoint)
        self._connection: asyncpg.Connection[Any] | None = None
        self._queued: list[tuple[str, asyncio.Future[str]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def fetch(self, sql: str) -> str:
        answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._queued.append((sql, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_queued())
        return await answer

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        self._disconnect()

    async def _send_queued(self) -> None:
        while self._queued:
            batch, self._queued = self._queued, []
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS) as deadline:
                    await self._exchange(batch, deadline)
            except Exception as error:
                self._disconnect()
                failure = self._explain(error)
                for _, answer in batch:
                    if not answer.done():
                        answer.set_exception(SourceError(failure.reason, failure.message))

    async def _exchange(self, batch: list[tuple[str, asyncio.Future[str]]], deadline: asyncio.Timeout) -> None:
        if not self._connection or self._connection.is_closed():
            self._connection = await self._connect()
            self._wire.logged_in = True
        await self._connection.execute(_BEGIN)
        values: dict[str, str] = {}
        for sql, answer in batch:
            if answer.done():
                continue
            if sql in values:
                answer.set_result(values[sql])
                continue
            self._wire.received = 0
            deadline.reschedule(asyncio.get_running_loop().time() + TIMEOUT_SECONDS)
            try:
                values[sql] = await self._connection.fetchval(sql)
                if not answer.done():
                    answer.set_result(values[sql])
            except asyncpg.PostgresError as error:
                if self._connection.is_closed():
                    raise
                await self._connection.execute(f"ROLLBACK; {_BEGIN}")
                if not answer.done():
                    answer.set_exception(_refusal(error, sql))
        await self._connection.execute("ROLLBACK")

    async def _connect(self) -> "asyncpg.Connection[Any]":
        # Each of these that is left out would be taken from the operator's own PG* variables or ~/.pgpass.
        endpoint = self._endpoint
        return await asyncpg.connect(
            host=endpoint.host,
            port=endpoint.url.port,
            user=endpoint.username,
            password=endpoint.password or "",
            database=endpoint.url.path.removeprefix("/") or endpoint.username,
            ssl=False,
            direct_tls=False,
            target_session_attrs=SessionAttribute.any,
            server_settings={"application_name": "workerpool"},
            statement_cache_size=0,
            loop=cast(asyncio.AbstractEventLoop, self._wire),
        )

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.terminate()
            self._connection = None

    def _explain(self, error: Exception) -> SourceError:
        address = self._endpoint.address
        if self._wire.refusal:
            return self._wire.refusal
        match error:
            case asyncpg.InvalidAuthorizationSpecificationError() | asyncpg.InsufficientPrivilegeError():
                problem = f"{address} refused the user name or password"
                return SourceError("AccessDenied", f"{problem}: check them, pg_hba.conf and the CONNECT grant")
            case asyncpg.InvalidCatalogNameError():
                return SourceError("QueueMissing", f"{address} has no such database: check the URL's path")
            case asyncpg.TooManyConnectionsError():
                return SourceError("Unreachable", f"{address} has no connection to spare: raise max_connections")
            case asyncpg.CannotConnectNowError():
                return SourceError("Unreachable", f"{address} is starting up or shutting down")
        return connection_failure(error, address)


def _refusal(error: asyncpg.PostgresError, sql: str) -> SourceError:
    # The server's words are never repeated, but it points at the part of our own statement that it means.
    position = getattr(error, "position", None) or ""
    culprit = re.match(r"""("[^"]*"|E?'[^']*'|[\w.])+""", sql[int(position) - 1 :]) if position.isdecimal() else None
    named = " " + culprit[0].removeprefix('"job".').removeprefix("E") if culprit else ""
    match error:
        case asyncpg.UndefinedTableError():
            problem = f"the table{named} does not exist, or its schema is closed to this user"
            return SourceError("QueueMissing", f"{problem}: check the database and schemaName, and run the migrations")
        case asyncpg.UndefinedColumnError():
            return SourceError("InvalidSource", f"the column{named} does not exist: check its name and its case")
        case asyncpg.InsufficientPrivilegeError():
            return SourceError("AccessDenied", "the user may not read the jobs: grant it what the documentation lists")
        case asyncpg.InvalidTextRepresentationError():
            return SourceError(
                "InvalidSource", f"the value{named} does not fit its column: check the states and queues"
            )
        case asyncpg.UndefinedFunctionError() | asyncpg.DatatypeMismatchError() | asyncpg.CannotCoerceError():
            return SourceError("InvalidSource", "a column has the wrong type: every …AtColumn must be a timestamp")
        case asyncpg.QueryCanceledError():
            problem = f"counting the jobs took over {STATEMENT_SECONDS} s"
            return TooSlowError("TimedOut", f"{problem}: add the documented indexes, or look for a lock on the table")
    return SourceError("BadReply", "PostgreSQL could not run the query: its log says why")
