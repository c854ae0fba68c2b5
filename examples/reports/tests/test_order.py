import random
from datetime import UTC, date, datetime, timedelta

from reports.model import ReportRequest, backoff

from .service import wait_until


def bring_forward(service, id, minutes):
    earlier = ", ".join(f"{name} = {name} - '{minutes} min'::interval" for name in ("due_at", "rank", "not_before"))
    service.sql(f"UPDATE jobs SET {earlier} WHERE id = %s", id)


def test_one_tenants_backlog_neither_blocks_another_nor_shows_to_the_pools(service, acme, start_worker):
    acme.submit(title="waits", period="last-year")
    service.queue_many(100_000)
    start_worker(REPORTS_CONCURRENCY="4")
    wait_until(lambda: len(acme.get("/reports?state=running").json()) == 2)
    service.globex.wait_for(service.globex.submit(period="last-year"), "succeeded")
    stages = dict(service.sql("SELECT stage, count(*) FROM jobs WHERE tenant = 'acme' GROUP BY 1"))
    assert stages == {"running": 2, "held": 99_999}


def test_priority_goes_first_but_waiting_promotes_a_job(service, acme, start_worker):
    for _ in range(2):
        acme.submit()
    wait_until(lambda: len(service.sql("SELECT 1 FROM jobs WHERE stage = 'queued'")) == 2)
    low = acme.submit(run_at="2001-01-01T00:00Z")
    old, high = acme.submit(), acme.submit(priority=9)
    bring_forward(service, old, 10)
    start_worker(REPORTS_CONCURRENCY="1")
    acme.wait_for(low, "succeeded")
    order = service.sql("SELECT id::text FROM jobs WHERE queue = 'quick' ORDER BY started_at OFFSET 2")
    assert order == [(old,), (high,), (low,)]


def test_a_delayed_job_waits_and_a_periodic_one_queues_its_successor(service, acme, start_worker):
    start_worker()
    due = datetime.now(UTC) + timedelta(seconds=4)
    delayed, periodic = acme.submit(run_at=due.isoformat()), acme.submit(repeat=f"0 {(due.hour + 2) % 24} * * *")
    acme.wait_for(delayed, "succeeded")
    assert service.sql("SELECT started_at >= %s FROM jobs WHERE id = %s", due, delayed) == [(True,)]
    first = acme.job(periodic)
    assert first["attempts"] == 0

    bring_forward(service, periodic, 24 * 60)
    successor = acme.job(wait_until(lambda: acme.job(periodic)["next_id"]))
    assert (successor["state"], successor["due_at"]) == ("queued", first["due_at"])
    assert acme.post(f"/reports/{successor['id']}/cancel").json()["next_id"] is None


def test_a_relative_period_counts_from_when_the_job_was_due():
    due = datetime(2030, 1, 1, tzinfo=UTC)
    assert ReportRequest(title="a", period="last-month").months(due) == [date(2029, 12, 1)]
    assert ReportRequest(title="a", period="last-year").months(due) == [date(2029, n, 1) for n in range(1, 13)]


def test_backoff_spreads_from_zero_to_a_bound_that_doubles():
    random.seed(1)
    for attempts, bound in [(1, 5), (2, 10), (4, 40), (5000, 600)]:
        waits = [backoff(attempts, 5, 600).total_seconds() for _ in range(200)]
        assert 0 <= min(waits) < 0.05 * bound < 0.95 * bound < max(waits) <= bound
