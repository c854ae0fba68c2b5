"""Signed calls to AWS, for many pools. botocore signs them, but its clients would also obey the operator's own
AWS_* settings, connect to any address and read a reply of any size."""

import logging
import re
from collections.abc import Mapping
from urllib.parse import urlencode
from xml.etree import ElementTree

import aiohttp
import orjson
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import ReadOnlyCredentials
from yarl import URL

from workerpool.sources.endpoint import Endpoint
from workerpool.sources.errors import SourceError, connection_failure
from workerpool.sources.http_link import CheckedResolver, new_session, read_capped
from workerpool.sources.sqs.services import Services

MOST_BYTES = 2**18

for _library in ("botocore", "aiobotocore"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)  # They quote requests, with their tokens.


class AwsLink:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._checked = False
        tls = endpoint.tls.context() if endpoint.tls else True
        self._session = new_session(resolver=CheckedResolver(endpoint.network), ssl=tls, limit=32)

    async def queue_attributes(self, services: Services, keys: ReadOnlyCredentials, queue: URL) -> dict[str, str]:
        headers = {"Content-Type": "application/x-amz-json-1.0", "X-Amz-Target": "AmazonSQS.GetQueueAttributes"}
        body = orjson.dumps({"QueueUrl": str(queue), "AttributeNames": ["All"]})
        reply = await self._post(services, "sqs", "GetQueueAttributes", keys, headers, body)
        try:
            return dict(orjson.loads(reply)["Attributes"])
        except (ValueError, KeyError, TypeError):
            raise SourceError("BadReply", f"{self._endpoint.address} does not answer like SQS: check the URL") from None

    async def query(
        self, services: Services, service: str, keys: ReadOnlyCredentials, fields: Mapping[str, str]
    ) -> ElementTree.Element:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = await self._post(services, service, fields["Action"], keys, headers, urlencode(fields).encode())
        try:
            return ElementTree.fromstring(reply)
        except ElementTree.ParseError:
            raise SourceError("BadReply", f"the answer to {fields['Action']} is not XML: check the URL") from None

    async def close(self) -> None:
        await self._session.close()

    async def _post(
        self,
        services: Services,
        service: str,
        action: str,
        keys: ReadOnlyCredentials,
        headers: dict[str, str],
        body: bytes,
    ) -> bytes:
        url: URL = getattr(services, service).with_path("/")
        address = self._endpoint.address if url.host == self._endpoint.host else str(url.host)
        request = AWSRequest("POST", str(url), headers, body)
        SigV4Auth(keys, service, services.region).add_auth(request)
        try:
            if not self._checked:
                await self._endpoint.network.resolve(self._endpoint.host, url.port or 0)
                self._checked = True
            async with self._session.post(
                url, data=body, headers=dict(request.headers), allow_redirects=False
            ) as reply:
                status, answer = reply.status, await read_capped(reply, MOST_BYTES)
        except (aiohttp.ClientError, OSError) as error:
            raise connection_failure(error, address) from None
        if status == 200 and answer is not None:
            return answer
        raise _refusal(status, answer or b"", address, f"{service}:{action}")


def _refusal(status: int, answer: bytes, address: str, action: str) -> SourceError:
    if re.search(rb"QueueDoesNotExist|NonExistentQueue", answer):
        return SourceError(
            "QueueMissing", "the queue does not exist, or these credentials may not see it: check the URL"
        )
    if status >= 500 or status == 429 or b"Throttl" in answer:
        return SourceError("Unreachable", f"{address} is failing or throttling (HTTP {status})")
    if status in (401, 403) or re.search(rb"AccessDenied|InvalidClientTokenId|ExpiredToken|InvalidSecurity", answer):
        return SourceError("AccessDenied", f"{address} refused {action}: check the keys, and the documented policies")
    return SourceError("BadReply", f"{address} gave no usable answer to {action} (HTTP {status}): check the URL")
