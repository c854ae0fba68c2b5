from workerpool.sources.postgres.readings import sample_of, tally


def ids_at(worker, age):
    reading = {"waiting": [0, None], "running": 1, "held": [["7", worker, age, False]]}
    reading |= {"paused": False, "redelivery": None}
    return sample_of(reading, tally(None, reading), 0).holders[0].job_ids


def test_a_renewed_claim_is_the_same_attempt_and_a_retry_elsewhere_is_not():
    assert ids_at("w-1", 50) == ids_at("w-1", 0)
    assert not ids_at("w-1", 50) & ids_at("w-2", 0)
    assert ids_at("w-2", 0)
