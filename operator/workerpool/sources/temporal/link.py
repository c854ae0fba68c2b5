"""One gRPC connection to Temporal for many pools."""

import asyncio
import functools
import os
import re
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.worker.v1 import WorkerHeartbeat
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, DescribeTaskQueueResponse, ListWorkersRequest
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import ConnectConfig, RPCError, RPCStatusCode, ServiceClient, TLSConfig, WorkflowService

from workerpool.api.sources.temporal import TaskType
from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError, connection_failure

SCHEMES = {"grpc": Scheme(7233), "grpcs": Scheme(7233, tls=True)}
TIMEOUT = timedelta(seconds=4)
MOST_BYTES = 4 * 2**20
MOST_WORKERS = 1000

_TASK_TYPES = {"activity": TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY, "workflow": TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW}


@functools.cache
def _runtime() -> Runtime:
    os.environ["TEMPORAL_MAX_INCOMING_GRPC_BYTES"] = str(MOST_BYTES)  # The SDK has no other setting for it.
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


class TemporalLink:
    """The endpoint's password is the API key."""

    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.tls:
            endpoint.tls.context()  # It explains a bad certificate better than the SDK does.
        if endpoint.password and not (endpoint.password.isascii() and endpoint.password.isprintable()):
            raise SourceError("InvalidSource", "the API key must be one line of ASCII: check apiKeyFrom")
        self._endpoint = endpoint
        self._client: ServiceClient | None = None
        self._connecting = asyncio.Lock()

    async def describe(self, namespace: str, queue: str, task_type: TaskType) -> DescribeTaskQueueResponse:
        request = DescribeTaskQueueRequest(
            namespace=namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=_TASK_TYPES[task_type],
            report_stats=True,
        )
        try:
            reply = await (await self._service()).describe_task_queue(request, timeout=TIMEOUT)
        except RPCError as error:
            raise self._explain(error.status, namespace) from None
        if not reply.HasField("stats"):
            raise SourceError("BadReply", f"{self._endpoint.address} reports no backlog: upgrade the Temporal server")
        return reply

    async def heartbeats(self, namespace: str, queue: str) -> list[WorkerHeartbeat]:
        """There are none on an older server, under a role that may not list workers, or with too many to list."""
        # The server's filter has no way to escape a character, so an unusual name is looked for here.
        query = f"TaskQueue = '{queue}'" if re.fullmatch(r"[-\w.:/@ ]+", queue) else ""
        request = ListWorkersRequest(namespace=namespace, query=query, page_size=MOST_WORKERS)
        try:
            reply = await (await self._service()).list_workers(request, timeout=TIMEOUT / 2)
        except RPCError:
            return []
        beats = (worker.worker_heartbeat for worker in reply.workers_info)
        return [] if reply.next_page_token else [beat for beat in beats if beat.task_queue == queue]

    async def close(self) -> None:
        self._client = None

    async def _service(self) -> WorkflowService:
        async with self._connecting:
            self._client = self._client or await self._connect()
            return self._client.workflow_service

    async def _connect(self) -> ServiceClient:
        endpoint, tls = self._endpoint, self._endpoint.tls
        try:
            address, *_ = await endpoint.network.resolve(endpoint.host, endpoint.url.port or 0)
        except OSError as error:
            raise connection_failure(error, endpoint.address) from None
        ca, cert, key = (pem.encode() if pem else None for pem in ((tls.ca, tls.cert, tls.key) if tls else [None] * 3))
        config = ConnectConfig(
            target_host=f"[{address}]:{endpoint.url.port}" if ":" in address else f"{address}:{endpoint.url.port}",
            api_key=endpoint.password,
            tls=TLSConfig(ca, endpoint.host, cert, key) if tls else False,
            identity="workerpool",
            runtime=_runtime(),
            connect_timeout=TIMEOUT,
            lazy=False,
        )
        try:
            return await ServiceClient.connect(config)
        except RuntimeError as error:
            raise self._explain_connect(str(error)) from None

    def _explain_connect(self, text: str) -> SourceError:
        """The SDK's core gives only text."""
        address = self._endpoint.address
        if "ConnectionRefused" in text:
            return connection_failure(ConnectionRefusedError(), address)
        if "Certificate" in text:
            problem = f"TLS with {address} failed over a certificate"
            return SourceError("TlsFailed", f"{problem}: check tls.caFrom, tls.certFrom and the host name")
        if "Unauthenticated" in text or "PermissionDenied" in text:
            return self._explain(RPCStatusCode.UNAUTHENTICATED, "")
        return connection_failure(ConnectionError(), address)

    def _explain(self, status: RPCStatusCode, namespace: str) -> SourceError:
        address = self._endpoint.address
        match status:
            case RPCStatusCode.UNAUTHENTICATED | RPCStatusCode.PERMISSION_DENIED:
                problem = f"{address} refused the API key or certificate"
                return SourceError("AccessDenied", f"{problem}: check it, and that it may read the namespace")
            case RPCStatusCode.NOT_FOUND:
                return SourceError("QueueMissing", f'{address} has no namespace "{namespace}": check its name')
            case RPCStatusCode.INVALID_ARGUMENT:
                return SourceError("InvalidSource", f"{address} refused the namespace's or the task queue's name")
            case RPCStatusCode.RESOURCE_EXHAUSTED:
                return SourceError("Unreachable", f"{address} is limiting requests: raise the namespace's rate limit")
        self._client = None  # The name may lead somewhere else by now.
        timed_out = status in (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)
        return connection_failure(TimeoutError() if timed_out else ConnectionError(), address)
