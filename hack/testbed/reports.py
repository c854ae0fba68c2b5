"""examples/reports in a test bed, from its own manifests, with PostgreSQL and the sample ledger."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
import pykube
import requests
import yaml

from hack.host import ROOT
from hack.images import image
from hack.testbed import Bed
from hack.testbed.cluster import Manifest
from hack.testbed.pool import Pool, merged
from hack.testbed.postgres import run_postgres
from hack.testbed.waiting import wait_until

FOLDER = "examples/reports"
TENANTS = ("acme", "globex")


@dataclass(frozen=True)
class Reports:
    url: str
    keys: dict[str, str]
    database: psycopg.Connection[Any]
    slow: Pool
    quick: Pool

    def call(self, tenant: str, method: str, path: str, **options: Any) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            session.headers["Authorization"] = f"Bearer {self.keys[tenant]}"
            response = session.request(method, self.url + path, timeout=60, **options)
        response.raise_for_status()
        return response

    def submit(self, tenant: str, period: str) -> str:
        return self.call(tenant, "POST", "/reports", json={"title": "Report", "period": period}).json()["id"]

    def sql(self, statement: str, *values: Any) -> list[Any]:
        return self.database.execute(statement, values or None).fetchall()

    def release(self, version: str) -> None:
        for pool in (self.slow, self.quick):
            template = pool.get().obj["spec"]["template"]
            container = template["spec"]["containers"][0]
            others = [variable for variable in container["env"] if variable["name"] != "VERSION"]
            container["env"] = [*others, {"name": "VERSION", "value": version}]
            pool.patch(template=template)


@contextmanager
def run_reports(bed: Bed, *, seconds_per_month: float, slow: Manifest, quick: Manifest) -> Iterator[Reports]:
    """`slow` and `quick` are merged over the specs of the two pools."""
    text = (ROOT / FOLDER / "kubernetes.yaml").read_text().replace("example.com/reports:1.0", image(FOLDER))
    slow_pool, quick_pool, api, service = yaml.safe_load_all(text)
    keys = {tenant: secrets.token_hex(16) for tenant in TENANTS}
    with run_postgres(bed.cluster) as postgres, psycopg.connect(postgres.local_url, autocommit=True) as database:
        configuration = {
            "REPORTS_DATABASE_URL": postgres.url,
            "REPORTS_TENANTS": json.dumps({tenant: {"api_key": key} for tenant, key in keys.items()}),
            "REPORTS_SECONDS_PER_MONTH": str(seconds_per_month),
            "OPERATOR_DATABASE_URL": postgres.url.replace("postgres@", "workerpool@"),
        }
        bed.cluster.create(pykube.Secret, "reports", stringData=configuration)
        bed.cluster.apply(merged(api, {"spec": {"replicas": 1}}), service)
        try:
            deployments = bed.cluster.objects(pykube.Deployment)
            wait_until(lambda: deployments.get_by_name("reports").obj["status"].get("readyReplicas"), "the API is up")
            database.execute((ROOT / FOLDER / "sample.sql").read_bytes())
            database.execute("CREATE USER workerpool; GRANT SELECT ON jobs TO workerpool")
            pools = [
                bed.create(merged(manifest, {"spec": changes}), bed.queue(manifest["metadata"]["name"]))
                for manifest, changes in ((slow_pool, slow), (quick_pool, quick))
            ]
            with bed.cluster.port_forward("service/reports", 80) as port:
                yield Reports(f"http://127.0.0.1:{port}", keys, database, *pools)
            bed.remove_pools()
        finally:
            bed.cluster.kubectl("delete", "--wait=false", "deployment,service,secret", "reports")
