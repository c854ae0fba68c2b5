"""Whose credentials sign a pool's calls."""

import functools
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from botocore.credentials import ReadOnlyCredentials

from workerpool.api.sources.sqs import Sqs
from workerpool.sources.errors import SourceError
from workerpool.sources.reader import Context
from workerpool.sources.sqs.link import AwsLink
from workerpool.sources.sqs.services import Services

ROLE_SECONDS = 3600

Identity = Callable[[], Awaitable[ReadOnlyCredentials]]


def identity_of(spec: Sqs, context: Context, services: Services, link: AwsLink) -> Identity:
    caller = _caller(spec, context, services)
    if not spec.role_arn:
        return caller
    fields = {"Action": "AssumeRole", "Version": "2011-06-15", "RoleArn": spec.role_arn}
    fields |= {"RoleSessionName": "workerpool", "DurationSeconds": str(ROLE_SECONDS)}
    # A pool's author cannot choose it, so a role's trust policy can keep other namespaces out.
    if context.network.namespace:
        fields["ExternalId"] = context.network.namespace
    keys, assumed_at = None, -math.inf

    async def assumed() -> ReadOnlyCredentials:
        nonlocal keys, assumed_at
        if time.monotonic() - assumed_at > ROLE_SECONDS / 2:
            reply = await link.query(services, "sts", await caller(), fields)
            parts = [reply.findtext(f".//{{*}}{name}") for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
            if not all(parts):
                raise SourceError("BadReply", "the answer to sts:AssumeRole has no credentials in it")
            keys, assumed_at = ReadOnlyCredentials(*parts), time.monotonic()
        return keys

    return assumed


def _caller(spec: Sqs, context: Context, services: Services) -> Identity:
    if spec.access_key_id_from:
        references = (spec.access_key_id_from, spec.secret_access_key_from, spec.session_token_from)
        keys = ReadOnlyCredentials(*(context.values[each].strip() if each else None for each in references))

        async def given() -> ReadOnlyCredentials:
            return keys

        return given
    advice = "set accessKeyIdFrom and secretAccessKeyFrom"
    if not context.may_use_own_identity:
        problem = "this namespace may not use the operator's cloud identity"
        raise SourceError("AccessDenied", f"{problem}: {advice}, or add it to the chart's cloudIdentity.namespaces")
    if not services.are_aws:
        problem = "the operator's cloud identity goes only to AWS's own https endpoints, with no tls settings"
        raise SourceError("AddressRefused", f"{problem}: {advice}")
    return _own_keys


@functools.cache
def _own_session() -> Any:
    from aiobotocore.session import get_session

    return get_session()


async def _own_keys() -> ReadOnlyCredentials:
    """From AWS's usual chain, which covers IRSA and EKS Pod Identity, and refreshes them."""
    try:
        return await (await _own_session().get_credentials()).get_frozen_credentials()
    except Exception:
        problem = "the operator has no AWS identity of its own"
        raise SourceError("AccessDenied", f"{problem}: give its service account an IAM role") from None
