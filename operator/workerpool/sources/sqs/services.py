"""Which endpoints serve a queue, and whether they are AWS's own."""

import re
from dataclasses import dataclass

from yarl import URL

from workerpool.sources.endpoint import Certificates, Endpoint
from workerpool.sources.errors import SourceError

# Other names under these domains belong to customers: sqs.s3-us-west-2.amazonaws.com is somebody's bucket.
_REGION = r"(?P<region>[a-z]{2,4}(-[a-z]+)+-[0-9]+)"
_DOMAIN = r"(?P<domain>amazonaws\.(com|com\.cn|eu))"
_AWS_HOSTS = (
    rf"sqs(-fips)?\.{_REGION}\.{_DOMAIN}",
    rf"sqs(-fips)?\.{_REGION}\.api\.aws",
    rf"vpce-[-a-z0-9]+\.sqs(-fips)?\.{_REGION}\.vpce\.{_DOMAIN}",
    rf"{_REGION}\.queue\.{_DOMAIN}",
)


@dataclass(frozen=True)
class Services:
    region: str
    sqs: URL
    sts: URL
    monitoring: URL
    are_aws: bool
    """Only AWS can answer at them."""


def services_of(endpoint: Endpoint, region: str | None) -> Services:
    if not re.fullmatch(r"(/[^/]+)+/[-\w.]+", endpoint.url.path):
        example = "https://sqs.eu-west-1.amazonaws.com/123456789012/reports"
        raise SourceError("InvalidSource", f"the URL must be the queue's own, such as {example}")
    origin = endpoint.url.origin()
    if endpoint.tls:
        origin = origin.with_scheme("https").with_port(endpoint.url.port)
    found = next(filter(None, (re.fullmatch(host, endpoint.host) for host in _AWS_HOSTS)), None)
    if not found:  # An emulator has every service at one address.
        return Services(region or "us-east-1", origin, origin, origin, are_aws=False)
    region, domain = found["region"], found.groupdict().get("domain", "amazonaws.com")
    sts, monitoring = (URL(f"https://{service}.{region}.{domain}") for service in ("sts", "monitoring"))
    return Services(region, origin, sts, monitoring, are_aws=endpoint.tls == Certificates() and origin.port == 443)
