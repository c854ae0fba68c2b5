import signal
import time

from .conftest import LEASE_SECONDS
from .service import wait_until

WAITS = {"title": "waits", "period": "last-year"}
RESUMED = [1] * 3 + [2] * 9


def wait_at_the_fourth_step(client):
    id = client.submit(**WAITS)
    wait_until(lambda: client.job(id)["progress"] == 3 / 12)
    return id


def go_on(service):
    service.sql("INSERT INTO ledger VALUES (DEFAULT, 'go on', now(), '', 0)")


def attempts_by_step(service, id):
    return [attempt for (attempt,) in service.sql("SELECT attempt FROM parts WHERE job_id = %s ORDER BY step", id)]


def test_a_job_that_kills_every_worker_becomes_a_dead_letter(acme, start_worker):
    id = acme.submit(title="kills")
    for _ in range(2):
        assert start_worker().wait(90) == -signal.SIGKILL
    job = acme.wait_for(id, "failed")
    assert (job["attempts"], job["error"]) == (2, "its worker stopped responding")
    assert acme.get("/dead-letters").json() == [job]


def test_a_frozen_workers_job_resumes_elsewhere_and_is_safe_from_it_when_it_wakes(service, acme, start_worker):
    frozen = start_worker()
    id = wait_at_the_fourth_step(acme)
    frozen.send_signal(signal.SIGSTOP)
    start_worker()
    wait_until(lambda: acme.job(id)["attempts"] == 2)
    go_on(service)
    frozen.send_signal(signal.SIGCONT)
    assert acme.wait_for(id, "succeeded")["attempts"] == 2
    assert attempts_by_step(service, id) == RESUMED


def test_a_draining_worker_keeps_its_job_for_longer_than_a_lease(service, acme, start_worker):
    draining = start_worker()
    id = wait_at_the_fourth_step(acme)
    draining.terminate()
    start_worker()
    time.sleep(LEASE_SECONDS * 1.5)
    go_on(service)
    assert acme.wait_for(id, "succeeded")["attempts"] == 1
    assert draining.wait(90) == 0


def test_a_worker_that_cannot_renew_its_lease_stops_the_job(service, acme, start_worker, request):
    service.sql("ALTER TABLE jobs ADD CONSTRAINT no_heartbeats CHECK (heartbeat_at = started_at)")
    request.addfinalizer(lambda: service.sql("ALTER TABLE jobs DROP CONSTRAINT no_heartbeats"))
    worker = start_worker()
    id = wait_at_the_fourth_step(acme)
    worker.terminate()
    assert worker.wait(90) == 0
    assert acme.wait_for(id, "queued")["progress"] == 3 / 12


def test_a_worker_that_dies_between_its_claim_and_the_start_loses_nothing(service, acme, start_worker):
    id = acme.submit()
    wait_until(lambda: service.sql("UPDATE procrastinate_jobs SET status = 'doing' RETURNING id"))
    start_worker()
    assert acme.wait_for(id, "succeeded")["attempts"] == 1


def test_a_transient_error_is_retried_from_the_checkpoint_and_a_permanent_one_is_not(service, acme, start_worker):
    start_worker()
    transient, permanent = acme.submit(title="fails once", period="last-year"), acme.submit(period="1999")
    assert acme.wait_for(transient, "succeeded")["error"] is None
    assert attempts_by_step(service, transient) == RESUMED
    job = acme.wait_for(permanent, "failed")
    assert (job["attempts"], job["error"]) == (1, "the ledger has no entries for 1999")


def test_a_dead_letter_can_be_retried(acme, start_worker):
    start_worker()
    id = acme.submit(title="fails twice")
    assert acme.wait_for(id, "failed")["error"] == "an internal error (ConnectionError)"
    assert acme.post(f"/reports/{id}/retry").status_code == 202
    assert acme.wait_for(id, "succeeded")["attempts"] == 3
    assert acme.get("/dead-letters").json() == []


def test_the_drain_timeout_caps_a_runaway_job_and_a_blocked_worker_exits(acme, start_worker):
    worker = start_worker(WORKERPOOL_DRAIN_TIMEOUT_SECONDS="2")
    job = acme.wait_for(acme.submit(**WAITS), "failed")
    assert (job["attempts"], job["error"]) == (1, "it ran for longer than 2 s")
    acme.submit(title="blocks")
    assert worker.wait(90) == 1


def test_cancelling_stops_a_running_job_and_keeps_a_queued_one_from_starting(acme, start_worker):
    start_worker(REPORTS_CONCURRENCY="1")
    running, queued = wait_at_the_fourth_step(acme), acme.submit(**WAITS)
    for id in (queued, running, running):
        assert acme.post(f"/reports/{id}/cancel").json()["state"] == "cancelled"
    acme.wait_for(acme.submit(period="last-year"), "succeeded")
    assert [(job["state"], job["attempts"]) for job in map(acme.job, (running, queued))] == [
        ("cancelled", 1),
        ("cancelled", 0),
    ]
