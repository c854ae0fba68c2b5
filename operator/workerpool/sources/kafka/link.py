"""Connections to the brokers of one Kafka cluster, for many pools. aiokafka speaks the protocol."""

import asyncio
import logging
import ssl
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, ScramAuthenticator

from workerpool.sources.endpoint import Endpoint, Scheme
from workerpool.sources.errors import SourceError, connection_failure

SCHEMES = {"kafka": Scheme(9092), "kafkas": Scheme(9093, tls=True)}
TIMEOUT_SECONDS = 3
MOST_BYTES = 2**20
MOST_SCRAM_ITERATIONS = 16384
"""Kafka's own limit."""

Address = tuple[str, int]

logging.getLogger("aiokafka").setLevel(logging.CRITICAL + 1)  # It quotes replies, and requests with passwords.


@dataclass(frozen=True)
class KafkaEndpoint(Endpoint):
    sasl_mechanism: str = "PLAIN"


class KafkaLink:
    def __init__(self, endpoint: Endpoint) -> None:
        assert isinstance(endpoint, KafkaEndpoint)
        if bool(endpoint.username) != bool(endpoint.password):
            raise SourceError("InvalidSource", "SASL needs both a user name and a password")
        self._endpoint = endpoint
        self._tls = endpoint.tls.context() if endpoint.tls else None
        self._connections: dict[Address, _Connection] = {}
        self._connecting: defaultdict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, address: Address, request: Any) -> Any:
        connection = None
        try:
            connection = await self._connection(address)
            return await connection.send(request)
        except Exception as error:
            if connection:
                connection.close()
            raise self._explain(error, address) from None

    def supports(self, address: Address, request: Any) -> bool:
        return address in self._connections and request.API_KEY in self._connections[address]._versions

    async def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    async def _connection(self, address: Address) -> "_Connection":
        async with self._connecting[address]:
            if address not in self._connections or not self._connections[address].connected():
                self._connections[address] = await self._connect(*address)
            return self._connections[address]

    async def _connect(self, host: str, port: int) -> "_Connection":
        endpoint = self._endpoint
        ip, *_ = await endpoint.network.resolve(host, port)
        connection = _Connection(
            ip,
            port,
            client_id="workerpool",
            request_timeout_ms=TIMEOUT_SECONDS * 1000,
            ssl_context=self._tls and _ForHost(self._tls, host),
            security_protocol=("SASL_" if endpoint.username else "") + ("SSL" if self._tls else "PLAINTEXT"),
            sasl_mechanism=endpoint.sasl_mechanism,
            sasl_plain_username=endpoint.username,
            sasl_plain_password=endpoint.password,
            max_idle_ms=60_000,
        )
        await connection.connect()
        return connection

    def _explain(self, error: Exception, address: Address) -> SourceError:
        # Any other address came in a reply, and replies are never quoted.
        first = address == (self._endpoint.host, self._endpoint.url.port)
        name = self._endpoint.address if first else f"a broker that {self._endpoint.address} advertises"
        match error:
            case SourceError(reason="AddressRefused") if not first:
                return SourceError(error.reason, f"{name} is loopback or link-local: fix advertised.listeners")
            case errors.SaslAuthenticationFailed():
                problem = f"{name} refused the user name or password"
                return SourceError("AccessDenied", f"{problem}: check them, and saslMechanism")
            case errors.UnsupportedSaslMechanismError() | errors.IllegalSaslStateError():
                return SourceError("AccessDenied", f"{name} does not offer this saslMechanism: check it, and the port")
        return connection_failure(error, name)


class _ForHost(ssl.SSLContext):
    """Verifies the broker's name, though the connection is made to its checked address."""

    def __new__(cls, *_: Any) -> "_ForHost":
        return super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._context = context
        self._host = host

    def wrap_bio(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *_: Any, **__: Any) -> ssl.SSLObject:
        return self._context.wrap_bio(incoming, outgoing, server_hostname=self._host)


class _Scram(ScramAuthenticator):  # type: ignore[misc]
    def create_salted_password(self, salt: bytes, iterations: int) -> None:
        if iterations > MOST_SCRAM_ITERATIONS:
            raise SourceError("BadReply", f"the broker asks for more than {MOST_SCRAM_ITERATIONS} SCRAM iterations")
        super().create_salted_password(salt, iterations)


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    """With a bound on what a broker can make the operator read or compute."""

    async def _read(self, _: object) -> None:
        reader = self._reader
        while (size := int.from_bytes(await reader.readexactly(4))) <= MOST_BYTES:
            self._handle_frame(await reader.readexactly(size))
        raise SourceError("BadReply", "the reply is too long to be Kafka's: check the port and TLS")

    def authenticator_scram(self) -> _Scram:
        return _Scram(
            loop=self._loop,
            sasl_plain_username=self._sasl_plain_username,
            sasl_plain_password=self._sasl_plain_password,
            sasl_mechanism=self._sasl_mechanism,
        )
