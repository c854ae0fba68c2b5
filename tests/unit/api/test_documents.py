import json

import pytest

from workerpool.api.documents import MOST_BYTES, DocumentError, as_yaml, parse_documents

CLEAN = "kind: A\nat: 2027-01-01\n---\nkind: B\n"
OBJECTS = [{"kind": "A", "at": "2027-01-01"}, {"kind": "B"}]
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# Source: empty.yaml\n---\n{CLEAN}---\n".encode(),
        b"kind: List\nitems:\n- {<<: &a {kind: A}, at: 2027-01-01}\n- {<<: *a, kind: B}\n",
        json.dumps({"kind": "List", "items": OBJECTS}, indent="\t").encode(),
    ],
)
def test_every_way_of_saving_gives_the_same_objects(data):
    assert [document.body for document in parse_documents(data, "f")] == OBJECTS


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"kind: A\n\tspec: 1\n", "f:2: not valid YAML"),
        (b"kind: \xff\n", "UTF-8"),
        (b"just words", "expected a Kubernetes object"),
        (BOMB.encode(), "aliases expanded"),
        (b"a: &a [*a]", "aliases expanded"),
        (b"[" * 200 + b"]" * 200, "nested deeper"),
        (BOMB.replace("[", "[" * 30).replace("]", "]" * 30).encode(), "nested deeper"),
        (b"a: !!bool x", "does not fit its tag"),
        (b"a: {{ .Values.a }}", "render it first"),
        (b" " * (MOST_BYTES + 1), "16 MiB"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_one_clear_line(data, words):
    with pytest.raises(DocumentError, match=words) as refusal:
        parse_documents(data, "f")
    assert "\n" not in str(refusal.value)


def test_text_that_kubectl_would_take_for_a_number_or_a_boolean_stays_text():
    (document,) = parse_documents(b"a: [22:30, 'y', '1e3', '08', 1.5, 010]", "f")
    assert as_yaml(document.body).split()[2::2] == ["'22:30'", "'y'", "'1e3'", "'08'", "1.5", "8"]
