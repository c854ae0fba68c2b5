"""Why a source cannot be read, in words that are safe to publish."""

import socket
import ssl
from typing import Literal

Reason = Literal[
    "SecretMissing",
    "InvalidSource",
    "AddressRefused",
    "Unreachable",
    "TimedOut",
    "TlsFailed",
    "AccessDenied",
    "QueueMissing",
    "BadReply",
    "Stale",
]


class SourceError(Exception):
    """The message reaches status, Events and logs, so it never quotes a credential or a broker's reply."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SourceError) and (self.reason, self.message) == (other.reason, other.message)

    def __hash__(self) -> int:
        return hash((self.reason, self.message))


def connection_failure(error: BaseException, address: str) -> SourceError:
    """Clients wrap the network's own error, which says the most, so it is looked for down the chain."""
    cause: BaseException | None = error
    while cause is not None:
        match cause:
            case SourceError():
                return cause
            case ssl.SSLCertVerificationError():
                problem = f"the certificate of {address} is not trusted ({cause.verify_message})"
                return SourceError("TlsFailed", f"{problem}: set tls.caFrom, and use a host name that it lists")
            case ssl.SSLError():
                return SourceError("TlsFailed", f"TLS with {address} failed: check the port and the tls settings")
            case socket.gaierror():
                return SourceError("Unreachable", f"the operator cannot resolve {address}: check the host name")
            case ConnectionRefusedError():
                return SourceError("Unreachable", f"{address} refused the connection: is the broker running?")
            case TimeoutError():
                return SourceError("TimedOut", f"{address} did not answer in time: check the broker and the network")
        cause = cause.__cause__ or cause.__context__
    return SourceError("Unreachable", f"the connection to {address} failed: check the broker, the port and TLS")
