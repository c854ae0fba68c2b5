"""An HTTPS server on the shared port. /slow begins its response at once, and ends it when the test says so."""

import asyncio
import os
import socket
import ssl
from pathlib import Path

from aiohttp import web


async def respond(request):
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(f"{os.getpid()}\n".encode())
    while request.path == "/slow" and not os.access("finish", os.F_OK):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await response.write(b"done")
    return response


assert (os.environ["LISTEN_FDS"], os.environ["LISTEN_PID"]) == ("1", str(os.getpid()))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(os.environ["CERTIFICATE"])
app = web.Application()
app.router.add_get("/{path:.*}", respond)
started = Path(f"started.{os.getpid()}.0")
web.run_app(app, sock=socket.socket(fileno=3), ssl_context=tls, print=lambda _: started.touch())
