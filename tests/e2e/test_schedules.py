from tests.e2e.test_bad_input import refusal

WEEKDAYS = {"cron": "30 8 * * mon-fri", "duration": "2h", "timeZone": "Europe/Paris", "minReplicas": 2}


def test_a_bad_schedule_or_headroom_is_refused_at_apply_time(bed):
    def answer(**changes):
        return refusal(bed, "planned", {"scaling": {"headroom": "20%", "schedules": [WEEKDAYS | changes]}})

    assert answer() == "accepted"
    assert "minute, hour, day, month and weekday" in answer(cron="0 24 * * *")
    assert "IANA database" in answer(timeZone="Europe/Pariss")
    assert "above maxReplicas" in answer(minReplicas=99)
    assert "write a percentage" in refusal(bed, "planned", {"scaling": {"headroom": 20}})


def test_a_schedule_holds_pods_with_no_jobs(bed):
    pool = bed.pool("planned", scaling={"schedules": [{"cron": "* * * * *", "duration": "5m", "minReplicas": 1}]})
    pool.wait_for_pods(1)
    assert 'raised to 1 by the schedule "* * * * *"' in pool.status["explanation"]
