"""The HTTP interface. Run it with `uvicorn reports.api:app`."""

import asyncio
import secrets
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated
from uuid import UUID

import psycopg
from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse
from fastapi.staticfiles import StaticFiles
from pydantic import AwareDatetime
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from . import database, dispatch, export, jobs
from .model import ENDED, Job, ReportRequest, State
from .settings import settings


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with database.connected():
        dispatching = asyncio.create_task(dispatch.run())
        yield
        dispatching.cancel()


app = FastAPI(title="Reports", lifespan=lifespan)
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=16 * 1024)


@app.exception_handler(RequestValidationError)
async def name_the_cause(_: Request, error: RequestValidationError) -> Response:
    # FastAPI's own answer repeats the input, and fails on input that JSON cannot hold, such as NaN.
    causes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return JSONResponse({"detail": "; ".join(causes).encode(errors="replace").decode()}, 422)


@app.exception_handler(psycopg.OperationalError)
async def ask_for_patience(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "the database is unavailable"}, 503, {"Retry-After": "5"})


async def tenant_of(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    for name, tenant in settings.tenants.items():
        if secrets.compare_digest(given.credentials.encode(), tenant.api_key.get_secret_value().encode()):
            return name
    raise HTTPException(401, "unknown API key", {"WWW-Authenticate": "Bearer"})


Tenant = Annotated[str, Depends(tenant_of)]


async def own_job(id: str, tenant: Tenant) -> Job:
    with suppress(ValueError):
        if job := await jobs.find(tenant, UUID(id)):
            return job
    raise HTTPException(404, "no such job")


OwnJob = Annotated[Job, Depends(own_job)]


@app.post("/reports", status_code=202)
async def submit(
    request: ReportRequest,
    tenant: Tenant,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Job:
    job = await jobs.submit(tenant, request, idempotency_key)
    if job.request != request.model_dump(mode="json"):
        raise HTTPException(422, "this Idempotency-Key was used with another body")
    response.headers["Location"] = f"/reports/{job.id}"
    return job


@app.get("/reports")
async def newest(tenant: Tenant, state: State, before: AwareDatetime | None = None) -> list[Job]:
    """The newest 100. For more, pass the last one's `created_at` as `before`."""
    return await jobs.newest(tenant, state, before)


@app.get("/dead-letters")
async def dead_letters(tenant: Tenant, before: AwareDatetime | None = None) -> list[Job]:
    return await jobs.newest(tenant, "failed", before)


@app.get("/reports/{id}")
async def poll(job: OwnJob) -> Job:
    return job


@app.get("/reports/{id}/events", response_class=EventSourceResponse)
async def follow(job: OwnJob) -> AsyncIterable[Job]:
    """Each event is the whole job, so a client that reconnects has missed nothing."""
    yield job
    while job.state not in ENDED:
        await asyncio.sleep(0.5)
        if (latest := await own_job(str(job.id), job.tenant)) != job:
            yield (job := latest)


@app.get("/reports/{id}/file")
async def download(job: OwnJob) -> Response:
    if job.state != "succeeded" or not job.result or "url" not in job.result:
        raise HTTPException(409, f"the job has no file: its state is {job.state}")
    headers = {
        "Content-Disposition": f'attachment; filename="report-{job.id}.csv"',
        "Content-Length": str(job.result["bytes"]),
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(export.read(job), media_type="text/csv", headers=headers)


@app.post("/reports/{id}/cancel")
async def cancel(job: OwnJob) -> Job:
    job = await jobs.cancel(job.id) or await own_job(str(job.id), job.tenant)
    if job.state != "cancelled":
        raise HTTPException(409, f"the job has already {job.state}")
    return job


@app.post("/reports/{id}/retry", status_code=202)
async def retry(job: OwnJob) -> Job:
    if retried := await jobs.retry(job.id):
        return retried
    raise HTTPException(409, "only a failed job can be retried")


app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
