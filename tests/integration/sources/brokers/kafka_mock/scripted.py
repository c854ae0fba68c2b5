"""A broker with fixed answers, for what librdkafka's mock lacks: TLS, SASL, ACLs and DescribeGroups."""

import asyncio
import base64
import contextlib
import hashlib
import hmac
import struct
from dataclasses import dataclass

from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.protocol import admin, commit, coordination, metadata, offset

PASSWORD = b"secret"
VERSIONS = {2: 1, 3: 1, 9: 2, 10: 0, 15: 0, 17: 1, 36: 0}


@dataclass
class ScriptedBroker:
    """The topic `jobs` has two partitions that end at 10. The group has reached 4 in the first and 10 in the second."""

    mechanism: str = "PLAIN"
    iterations: int = 4096
    topic_error: int = 0
    advertised: str = "localhost"
    port: int = 0

    async def serve(self, reader, writer):
        login = self._plain() if self.mechanism == "PLAIN" else self._scram()
        next(login)
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while request := await reader.readexactly(int.from_bytes(await reader.readexactly(4))):
                key, _, correlation, name_length = struct.unpack_from(">hhih", request)
                reply = self._answer(key, request[10 + name_length :], login).encode()
                writer.write(struct.pack(">ii", len(reply) + 4, correlation) + reply)

    def _answer(self, key, body, login):
        match key:
            case 18:
                return admin.ApiVersionResponse_v0(0, [(key, version, version) for key, version in VERSIONS.items()])
            case 17:
                return admin.SaslHandShakeResponse_v1(0, [self.mechanism])
            case 36:
                token = login.send(body[4:])
                return admin.SaslAuthenticateResponse_v0(58 if token is None else 0, "leaked-reply", token or b"")
            case 3:
                topic = (self.topic_error, "jobs", False, [(0, number, 1, [1], [1]) for number in (0, 1)])
                return metadata.MetadataResponse_v1([(1, self.advertised, self.port, None)], 1, [topic])
            case 10:
                return coordination.FindCoordinatorResponse_v0(0, 1, self.advertised, self.port)
            case 9:
                return commit.OffsetFetchResponse_v2([("jobs", [(0, 4, "", 0), (1, 10, "", 0)])], 0)
            case 2:
                at = 10 if struct.unpack(">q", body[-8:]) == (-1,) else 0
                return offset.OffsetResponse_v1([("jobs", [(0, 0, -1, at), (1, 0, -1, at)])])
        owned = [ConsumerProtocolMemberAssignment(0, [("jobs", [number])], b"").encode() for number in (0, 1)]
        members = [("id", "app", f"/10.0.0.{number}", b"", each) for number, each in enumerate(owned)]
        return admin.DescribeGroupsResponse_v0([(0, "workers", "Stable", "consumer", "range", members)])

    def _plain(self):
        token = yield
        yield b"" if token.endswith(b"\0reader\0" + PASSWORD) else None

    def _scram(self):
        digest = "sha" + self.mechanism[-3:]
        first = (yield).removeprefix(b"n,,")
        challenge = b"r=%bserver,s=c2FsdA==,i=%d" % (first.partition(b",r=")[2], self.iterations)
        final, _, proof = (yield challenge).partition(b",p=")
        salted = hashlib.pbkdf2_hmac(digest, PASSWORD, b"salt", self.iterations)
        client_key, server_key = (hmac.digest(salted, name, digest) for name in (b"Client Key", b"Server Key"))
        transcript = b",".join((first, challenge, final))
        signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
        proven = base64.b64decode(proof) == bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
        yield b"v=" + base64.b64encode(hmac.digest(server_key, transcript, digest)) if proven else None
