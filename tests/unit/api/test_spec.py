import json

import pytest
from pydantic import ValidationError

from tests.support.pools import TEMPLATE, spec
from workerpool.api import crd
from workerpool.api.model import problems
from workerpool.api.units import format_duration, format_number, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("250ms", 0.25), ("4.1s", 4.1), ("2m5s", 125)]
)
def test_durations_read_back_as_written(text, seconds):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == text


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (11.574, "11.6"), (12345.6, "12346"), (0.00002, "0.00002")])
def test_numbers_have_three_digits_and_no_exponent(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("fields", "field", "advice"),
    [
        ({"drain": {"timeout": 600}}, "spec.drain.timeout", "with a unit"),
        ({"drain": {"timeout": "1d"}}, "spec.drain.timeout", "with a unit"),
        ({"drain": {"timeout": "0s"}}, "spec.drain.timeout", "above zero"),
        ({"scaling": {"minReplicas": 3, "maxReplicas": 2}}, "spec.scaling", "lower the first"),
        ({"scaling": {"maxReplicas": 2, "maxConcurrentJobs": 3}, "concurrency": 4}, "spec", "no pod could run"),
        ({"rollout": {"maxSurge": "two"}}, "spec.rollout.maxSurge", "percentage"),
        ({"source": None}, "spec", "or set replicas"),
        ({"source": {}}, "spec.source", "exactly one kind"),
        ({"source": {"redisStreams": {"streams": ["a"], "group": "g"}}}, "spec.source.redisStreams", "url and urlFrom"),
        ({"template": {"spec": TEMPLATE["spec"] | {"terminationGracePeriodSeconds": 5}}}, "spec", "drain.timeout"),
    ],
)
def test_a_mistake_is_named_with_its_fix(fields, field, advice):
    with pytest.raises(ValidationError) as refusal:
        spec(**fields)
    ((where, message),) = problems(refusal.value)
    assert where == field
    assert advice in message


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        if name != "template":
            yield from undescribed(field.get("items", field), f"{path}.{name}")


@pytest.mark.parametrize("part", ["spec", "status"])
def test_every_field_explains_itself(part):
    assert list(undescribed(crd.schema()["properties"][part], part)) == []


def test_the_crd_fits_in_the_annotation_that_kubectl_apply_writes():
    assert len(json.dumps(crd.definition())) < 200_000
