"""Requests to the API server, as plain JSON. The client's models would drop fields that they do not know."""

import asyncio
import math
import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp
import orjson
from kubernetes.aio import config
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration

from workerpool.api import names
from workerpool.api.names import Json, Key
from workerpool.cluster import kubeconfig

REQUEST_TIMEOUT_SECONDS = 15
PARALLEL_REQUESTS = 32
"""For each Client. The connection pool is larger, so the Lease never waits behind the pools' writes."""
THROTTLED_SECONDS = 1
"""How long a request that was told to slow down keeps its turn."""
PAGE_SIZE = 500
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Resource:
    group_version: str
    plural: str

    def path(self, namespace: str | None, *rest: str) -> str:
        root = "apis" if "/" in self.group_version else "api"
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join(("", root, self.group_version, *scope, self.plural, *rest))


POOLS = Resource(names.API_VERSION, names.PLURAL)
DEPLOYMENTS = Resource("apps/v1", "deployments")
REPLICA_SETS = Resource("apps/v1", "replicasets")
PODS = Resource("v1", "pods")
SECRETS = Resource("v1", "secrets")
CONFIG_MAPS = Resource("v1", "configmaps")
EVENTS = Resource("v1", "events")
LEASES = Resource("coordination.k8s.io/v1", "leases")


class ClusterError(Exception):
    """`status` is the HTTP status, or 0 if the API server was not reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    @property
    def refused(self) -> bool:
        """By validation, RBAC or an admission policy: asking again will not help."""
        return self.status in (400, 403, 422)

    @property
    def outcome_unknown(self) -> bool:
        """A write that failed in this way may have been made all the same."""
        return self.status == 0 or self.status >= 500

    @property
    def passing(self) -> bool:
        """An outage, throttling or a list that took too long, which trying again will cure."""
        return self.outcome_unknown or self.status in (410, 429)


@dataclass(frozen=True)
class Page:
    items: list[Json]
    version: int


@dataclass(frozen=True)
class Client:
    api: ApiClient
    context: str | None
    namespace: str
    """The pod's own, or the kubeconfig context's."""
    seconds_to_write: Callable[[], float] = lambda: math.inf
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(PARALLEL_REQUESTS), init=False)

    def fenced(self, seconds_to_write: Callable[[], float]) -> "Client":
        """A client whose writes are refused, or given up, once that time has run out."""
        return replace(self, seconds_to_write=seconds_to_write)

    @property
    def host(self) -> str:
        return str(self.api.configuration.host)

    @property
    def in_cluster(self) -> bool:
        return _in_cluster(self.context)

    async def log_in(self) -> None:
        """Reads the credentials again: a token may have rotated, or a kubeconfig's plugin may have a new one."""
        await _load_credentials(self.api.configuration, self.context)

    def session(self, middleware: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """For kopf, whose own logins hold on to one token. This one signs each request with the current token."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self.api.rest_client.ssl_context),
            headers={"User-Agent": self.api.user_agent},
            proxy=self.api.configuration.proxy,
            trust_env=True,
            middlewares=(middleware, self._sign),
        )

    async def _sign(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.server_hostname = self.api.configuration.tls_server_name
        if token := await self.api.configuration.get_api_key_with_prefix("BearerToken"):
            request.headers["Authorization"] = token
        response = await send(request)
        if response.status == 401:  # kopf tries again at once.
            await asyncio.sleep(THROTTLED_SECONDS)
            await self.log_in()
        return response

    async def get(self, resource: Resource, key: Key) -> Json:
        return await self.request("GET", resource.path(*key))

    async def pages(self, resource: Resource, namespace: str | None, selector: str = "") -> AsyncIterator[Page]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": selector}
        while True:
            page = await self.request("GET", resource.path(namespace), query=query)
            yield Page(page["items"], int(page["metadata"]["resourceVersion"]))
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def create(self, resource: Resource, body: Json) -> Json:
        path = resource.path(body["metadata"]["namespace"])
        return await self.request("POST", path, body, query={"fieldValidation": "Strict"})

    async def patch(self, resource: Resource, key: Key, changes: Json, *subresource: str) -> Json:
        return await self.request("PATCH", resource.path(*key, *subresource), changes, content_type=MERGE_PATCH)

    async def delete(self, resource: Resource, key: Key, options: Json | None = None) -> Json:
        return await self.request("DELETE", resource.path(*key), options)

    async def request(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        async with self._turns:
            try:
                return await self._send(method, path, body, query, content_type)
            except ClusterError as error:
                if error.status == 429:  # Not sent again: by then, the caller may have a better idea.
                    await asyncio.sleep(THROTTLED_SECONDS)
                if error.status != 401:
                    raise
            await self.log_in()
            return await self._send(method, path, body, query, content_type)

    async def _send(self, method: str, path: str, body: object, query: Mapping[str, str] | None, content: str) -> Json:
        request = await self.api.param_serialize(
            method,
            path,
            query_params=list(query.items()) if query else None,
            header_params={"Content-Type": content, "Accept": "application/json"},
            auth_settings=["BearerToken"],
        )
        seconds = min(REQUEST_TIMEOUT_SECONDS, math.inf if method == "GET" else self.seconds_to_write())
        if seconds <= 0:
            raise ClusterError(0, "this operator's lease has run out")
        try:
            async with asyncio.timeout(seconds):
                response = await self.api.call_api(*request[:3], body)
                data = await response.read()  # type: ignore[no-untyped-call]
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "no answer in time"
            raise ClusterError(0, f"cannot reach the API server at {self.host}: {cause}") from None
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer: Json = orjson.loads(data) if is_json else {}
        if response.status >= 300 or not is_json:
            raise ClusterError(response.status, answer.get("message") or f"HTTP {response.status} {response.reason}")
        return answer


@asynccontextmanager
async def connect(context: str | None = None) -> AsyncIterator[Client]:
    configuration = Configuration()
    namespace = await _load_credentials(configuration, context)
    try:
        api = ApiClient(configuration)
    except ssl.SSLError:
        raise ClusterError(0, "no usable kubeconfig: one of its certificates or keys is damaged") from None
    async with api:
        api.user_agent = "workerpool"
        yield Client(api, context, namespace)


def _in_cluster(context: str | None) -> bool:
    """A pod uses its own service account, unless a kubeconfig or one of its contexts is asked for."""
    return "KUBERNETES_SERVICE_HOST" in os.environ and not (context or os.environ.get("KUBECONFIG"))


async def _load_credentials(configuration: Configuration, context: str | None) -> str:
    """Returns the default namespace."""
    try:
        if _in_cluster(context):
            config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
            return _OWN_NAMESPACE.read_text()  # noqa: ASYNC240
        return await kubeconfig.load(configuration, context)
    except (config.ConfigException, OSError) as error:
        raise ClusterError(0, f"no usable kubeconfig: {error}") from None
    except Exception as error:  # The library lets any error out, and its text may quote a credential.
        problem = f"the kubeconfig cannot be read ({type(error).__name__})"
        raise ClusterError(0, f"{problem}: see what `kubectl config view` says") from None
