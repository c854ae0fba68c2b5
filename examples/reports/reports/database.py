"""One pool of connections, which procrastinate shares."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import procrastinate
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from .settings import settings

Connection = AsyncConnection[DictRow]

pool = AsyncConnectionPool[Connection](
    settings.database_url.get_secret_value(),
    kwargs={"row_factory": dict_row},
    configure=lambda connection: connection.set_autocommit(True),
    check=AsyncConnectionPool.check_connection,
    min_size=1,
    max_size=4,
    timeout=10,
    open=False,
)
tickets = procrastinate.App(connector=procrastinate.PsycopgConnector())


@asynccontextmanager
async def connected() -> AsyncIterator[None]:
    async with pool, tickets.open_async(pool):
        async with transaction(lock="schema") as db:
            if not await (await db.execute("SELECT 1 WHERE to_regclass('jobs') IS NOT NULL")).fetchone():
                await db.execute(tickets.schema_manager.get_schema())
                await db.execute(Path(__file__).with_name("schema.sql").read_bytes())
        yield


@asynccontextmanager
async def transaction(lock: str | None = None) -> AsyncIterator[Connection]:
    """Transactions that name the same lock take turns, across all processes."""
    async with pool.connection() as db, db.transaction():
        # A process that freezes here must not keep its locks.
        await db.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
        if lock:
            await db.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [lock])
        yield db


async def query(statement: str, /, db: Connection | None = None, **values: object) -> list[DictRow]:
    """Run a statement in the transaction `db`, or else in one of its own."""
    if db is None:
        async with pool.connection() as db:
            return await query(statement, db, **values)
    cursor = await db.execute(statement, values)
    return await cursor.fetchall() if cursor.description else []
