"""Tells a tenant that a job has ended, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import json
import time
from typing import Any

import httpx

from .model import Job, Permanent, Transient
from .settings import settings

TLS = httpx.create_ssl_context()


async def deliver(job: Job) -> dict[str, Any]:
    # The address comes from the configuration alone, and redirects are not followed: no client can aim this request.
    tenant = settings.tenants.get(job.tenant)
    if not tenant or not tenant.webhook:
        raise Permanent("no webhook is configured any more")
    body, now = json.dumps(job.request), int(time.time())
    secret = tenant.webhook.secret.get_secret_value()
    signature = hmac.digest(secret.encode(), f"{job.id}.{now}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": str(job.id),  # The same in every attempt, so the receiver can drop a repeat.
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        async with (
            httpx.AsyncClient(verify=TLS, timeout=15) as client,
            client.stream("POST", str(tenant.webhook.url), content=body, headers=headers) as response,
        ):
            status = response.status_code
    except httpx.TransportError as error:
        raise Transient(f"the webhook could not be reached ({type(error).__name__})") from None
    if not response.is_success:
        failure = Transient if status >= 500 or status in (408, 429) else Permanent
        raise failure(f"the webhook answered {status}")
    return {"status": status}
