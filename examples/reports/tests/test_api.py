import csv
import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from standardwebhooks import Webhook

from .conftest import WEBHOOK_SECRET
from .service import wait_until

BODY = {"title": "Report", "period": "last-year"}
LAST_YEAR = datetime.now(UTC).year - 1


def test_a_report_is_accepted_followed_and_downloaded(service, acme, start_worker):
    title, formula = "=1+1,\"<b>\n'); DROP TABLE jobs; -- 日本", " @SUM(A1)"
    service.sql("INSERT INTO ledger VALUES (DEFAULT, 'acme', %s, %s, 12345)", f"{LAST_YEAR}-12-31", formula)
    accepted = acme.post("/reports", json=BODY | {"title": title})
    location = accepted.headers["Location"]
    assert (accepted.status_code, location) == (202, f"/reports/{accepted.json()['id']}")
    assert acme.get(f"{location}/file").status_code == 409

    with acme.stream("GET", f"{location}/events") as stream:
        start_worker(REPORTS_SECONDS_PER_MONTH="0.2")
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert list(dict.fromkeys(event["state"] for event in events)) == ["queued", "running", "succeeded"]
    assert any(0 < event["progress"] < 1 for event in events)
    assert events[-1] == acme.get(location).json()

    file = acme.get(events[-1]["result"]["url"]).content
    assert hashlib.sha256(file).hexdigest() == events[-1]["result"]["sha256"]
    header, *rows = csv.reader(io.StringIO(file.decode("utf-8-sig"), newline=""))
    ledger = service.sql(
        """SELECT day::text, description, amount::text FROM ledger
           WHERE tenant = 'acme' AND extract(year FROM day) = %s ORDER BY day, id""",
        LAST_YEAR,
    )
    assert header == ["report", "day", "description", "amount"]
    assert rows == [[f"'{title}", day, f"'{text}" if text == formula else text, sum] for day, text, sum in ledger]
    assert acme.post(f"{location}/cancel").json() == {"detail": "the job has already succeeded"}
    assert acme.post(f"{location}/retry").status_code == 409


def test_one_idempotency_key_makes_one_job_for_one_tenant_and_one_body(service, acme):
    def post(client, body=BODY):
        return client.post("/reports", json=body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(20) as threads:
        answers = list(threads.map(post, [acme] * 20))
    ((status, id),) = {(answer.status_code, answer.json()["id"]) for answer in answers}
    assert status == 202

    refused = post(acme, BODY | {"title": "Another"})
    assert refused.status_code == 422
    assert "another body" in refused.text
    assert service.sql("SELECT id::text FROM jobs") == [(id,)]
    assert post(service.globex).json()["id"] != id


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"title": ""}, 422, "title"),
        ({"title": "a\x00b"}, 422, "title"),
        ({"title": "\ud800"}, 422, "title"),
        ({"\ud800": 1}, 422, "body"),
        ({"period": "2026-13"}, 422, "period"),
        ({"period": "2026\n"}, 422, "period"),
        ({"priority": float("nan")}, 422, "priority"),
        ({"priority": 10}, 422, "priority"),
        ({"run_at": "2030-01-01T10:00"}, 422, "timezone"),
        ({"run_at": "9999-12-31T23:00-10:00"}, 422, "run_at"),
        ({"repeat": "* * * * * *"}, 422, "five fields"),
        ({"repeat": "0 0 31 2 *"}, 422, "cron"),
        ({"repeat": "*/0 a b c d"}, 422, "cron"),
        ({"webhook": "/mine"}, 422, "webhook: Extra"),
        ({"title": "a" * 20_000}, 413, "Too Large"),
        ("{", 422, "JSON"),
        ("[" * 10_000, 400, "parsing"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause(service, acme, body, status, cause):
    content = body if isinstance(body, str) else json.dumps(BODY | body)
    answer = acme.post("/reports", content=content, headers={"Content-Type": "application/json"})
    assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert service.sql("SELECT id FROM jobs") == []


def test_a_tenant_sees_only_its_own_jobs(service, acme):
    theirs = service.globex.submit()
    for id in (theirs, uuid4(), "nonsense"):
        for method, path in [
            ("GET", ""),
            ("GET", "/events"),
            ("GET", "/file"),
            ("POST", "/cancel"),
            ("POST", "/retry"),
        ]:
            answer = acme.request(method, f"/reports/{id}{path}")
            assert (answer.status_code, answer.json()) == (404, {"detail": "no such job"})
    assert acme.get("/reports?state=queued").json() == []
    assert [job["id"] for job in service.globex.get("/reports?state=queued").json()] == [theirs]
    for authorization in (b"", b"Bearer wrong", b"Bearer \xe9"):
        assert acme.get(f"/reports/{theirs}", headers={"Authorization": authorization}).status_code == 401


def test_a_webhook_is_signed_and_retried_under_one_id_and_follows_no_redirect(acme, receiver, start_worker):
    receiver.answers += [503, 307]
    start_worker()
    id = acme.submit()
    (dead,) = wait_until(lambda: acme.get("/dead-letters").json())
    assert (dead["error"], len(receiver.calls)) == ("the webhook answered 307", 2)

    acme.post(f"/reports/{dead['id']}/retry")
    acme.wait_for(dead["id"], "succeeded")
    assert [headers["webhook-id"] for headers, _ in receiver.calls] == [dead["id"]] * 3
    for headers, body in receiver.calls:
        event = Webhook(WEBHOOK_SECRET.encode()).verify(body, headers)
        assert event == {"type": "report.succeeded", "data": acme.job(id)}
