"""The external metrics API, with KEDA's figure for a Redis stream: jobs waiting plus jobs running.

It runs in a pod of the example worker's image. A metric is named after its stream.
"""

import json
import os
import ssl
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import redis

API = "external.metrics.k8s.io/v1beta1"
PORT = 6443


def answer(path: str) -> dict[str, Any] | None:
    match path.removeprefix(f"/apis/{API}").split("/"):
        case [""]:
            resource = {"name": "jobs", "namespaced": True, "kind": "ExternalMetricValueList", "verbs": ["get"]}
            return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": API, "resources": [resource]}
        case ["", "namespaces", _, stream]:
            with redis.Redis.from_url(os.environ["REDIS_URL"]) as broker:
                jobs = sum(group["lag"] + group["pending"] for group in broker.xinfo_groups(stream))
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            item = {"metricName": stream, "metricLabels": {}, "timestamp": now, "value": str(jobs)}
            return {"kind": "ExternalMetricValueList", "apiVersion": API, "metadata": {}, "items": [item]}
    return None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if (found := answer(urlsplit(self.path).path)) is None:
            self.send_error(404)
            return
        body = json.dumps(found).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/server/tls.pem")
    server = ThreadingHTTPServer(("", PORT), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
