"""A broker's address and credentials, checked, with their Secrets filled in."""

import asyncio
import ipaddress
import re
import socket
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field

from yarl import URL

from workerpool.api.connection import Connection, ValueFrom
from workerpool.sources.errors import SourceError

_AWS_METADATA_V6 = ipaddress.ip_address("fd00:ec2::254")


@dataclass(frozen=True)
class Network:
    """Where host names are looked up, and which addresses a pool's author may send the operator to."""

    namespace: str | None = None
    """The pool's namespace, or None when the operator runs outside a cluster."""

    def qualify(self, host: str) -> str:
        short = not {".", ":"} & set(host) and host != "localhost"
        return f"{host}.{self.namespace}.svc" if self.namespace and short else host

    def permits(self, ip: str) -> bool:
        """In a cluster, the operator's own pod and its node's metadata service are out of bounds."""
        address = ipaddress.ip_address(ip)
        address = getattr(address, "ipv4_mapped", None) or address
        local = address.is_loopback or address.is_link_local or address.is_unspecified or address == _AWS_METADATA_V6
        return self.namespace is None or not local

    async def resolve(self, host: str, port: int) -> list[str]:
        """Connect to one of these and not to the name, whose next lookup could give another answer."""
        found = await asyncio.get_running_loop().getaddrinfo(self.qualify(host), port, type=socket.SOCK_STREAM)
        addresses = [str(address[0]) for *_, address in sorted(found, key=lambda each: each[0])]
        if not all(map(self.permits, addresses)):
            problem = f"{host} is a loopback or link-local address, which would not be the workers' broker"
            raise SourceError("AddressRefused", f"{problem}: use the broker's Service name")
        return addresses


@dataclass(frozen=True)
class Certificates:
    ca: str | None = field(default=None, repr=False)
    cert: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cadata=self.ca)
            if self.cert:
                with tempfile.NamedTemporaryFile("w") as chain:  # The ssl module reads keys only from files.
                    chain.write(f"{self.cert}\n{self.key}\n")
                    chain.flush()
                    context.load_cert_chain(chain.name, password="")
        except (ssl.SSLError, TypeError):
            raise SourceError("TlsFailed", "tls needs PEM certificates and a matching, unencrypted key") from None
        return context


@dataclass(frozen=True)
class Endpoint:
    """Pools share a connection only if their endpoints are equal, credentials included."""

    url: URL = field(repr=False)
    """Without its user name and password."""
    network: Network
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    tls: Certificates | None = None

    @property
    def host(self) -> str:
        return self.url.host or ""

    @property
    def address(self) -> str:
        """For messages."""
        host = self.network.qualify(self.host)
        return f"{host}:{self.url.port}" if self.url.port else host


@dataclass(frozen=True)
class Scheme:
    port: int
    tls: bool = False


def endpoint_of(
    connection: Connection, values: Mapping[ValueFrom, str], network: Network, schemes: Mapping[str, Scheme]
) -> Endpoint:
    def value(reference: ValueFrom | None) -> str | None:
        return values[reference] if reference else None

    url = _parse(connection.url or value(connection.url_from) or "", schemes)
    scheme, tls = schemes[url.scheme], connection.tls
    certificates = Certificates(value(tls.ca_from), value(tls.cert_from), value(tls.key_from)) if tls else None
    return Endpoint(
        url=url.with_user(None).with_port(url.explicit_port or scheme.port),
        network=network,
        username=value(connection.username_from) or url.user or None,
        password=value(connection.password_from) or url.password or None,
        tls=certificates or (Certificates() if scheme.tls else None),
    )


def _parse(text: str, schemes: Mapping[str, Scheme]) -> URL:
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    advice = f"the URL must be {starts} and then host:port, with any / ? # or @ in a password percent-encoded"
    text = text.strip()
    if re.fullmatch(r"[\w.-]+:\d+", text):  # As Secrets written for KEDA have it.
        text = f"{next(iter(schemes))}://{text}"
    try:
        url = URL(text)
        # An @ after the host means that part of a password was taken for the host, which messages would show.
        if url.scheme in schemes and url.host and "@" not in url.raw_path + url.raw_query_string + url.raw_fragment:
            return url
    except ValueError:
        pass
    raise SourceError("InvalidSource", advice)
