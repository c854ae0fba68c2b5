from workerpool.api.names import Key
from workerpool.cluster.client import PODS, Page
from workerpool.cluster.store import Store

POOL = Key("team", "reports")


def body(name, version, value="", uid=None):
    return {"metadata": {"namespace": "team", "name": name, "uid": uid or name, "resourceVersion": version}, "v": value}


def store(changes=None):
    changed = (lambda *change: changes.append(change)) if changes is not None else (lambda *_: None)
    return Store(PODS, "", pool_name=lambda _: "reports", parse=lambda each: each["v"], changed=changed)


class Listing:
    """A list that was taken at one version, and arrives after something else has happened."""

    def __init__(self, page, meanwhile):
        self._page, self._meanwhile = page, meanwhile

    async def pages(self, *_):
        self._meanwhile()
        yield self._page


def test_a_late_watch_event_does_not_undo_our_own_write():
    pods = store()
    pods.put(body("a", 10, "written"))
    pods.put(body("a", 9, "stale"))
    assert list(pods.of(POOL)) == ["written"]


def test_only_a_change_that_matters_wakes_the_pool():
    pods = store(changes := [])
    pods.put(body("a", 1, "same"))
    pods.put(body("a", 2, "same"))
    assert changes == [(POOL, None, "same")]


def test_the_deletion_of_an_earlier_object_of_the_same_name_is_ignored():
    pods = store()
    pods.put(body("a", 5, "second", uid="2"))
    pods.deleted(body("a", 4, uid="1"))
    assert list(pods.of(POOL)) == ["second"]


async def test_a_list_finds_missed_deletions_and_respects_what_happened_since():
    pods = store()
    pods.put(body("missed", 1, "missed"))
    pods.put(body("deleted", 2, "deleted"))

    def meanwhile():
        pods.deleted(body("deleted", 11))
        pods.put(body("created", 12, "created"))

    await pods.resync(Listing(Page([body("deleted", 2, "deleted")], 10), meanwhile), [])
    assert list(pods.of(POOL)) == ["created"]


def test_the_answer_to_a_write_does_not_bring_back_what_was_deleted_meanwhile():
    pods = store()
    pods.put(body("a", 1, "running"))
    pods.deleted(body("a", 3))
    pods.put(body("a", 2, "patched"))
    assert list(pods.of(POOL)) == []
    pods.put(body("a", 4, "has its label again"))
    assert list(pods.of(POOL)) == ["has its label again"]


def test_an_object_that_cannot_be_read_is_left_out(caplog):
    pods = store()
    pods.put({"metadata": body("odd", 1)["metadata"]})
    pods.put(body("a", 2, "sound"))
    assert list(pods.of(POOL)) == ["sound"]
    assert "cannot make sense of pods team/odd" in caplog.text
