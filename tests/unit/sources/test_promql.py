import pytest

from workerpool.sources.prometheus import selectors


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("vector(1e3) * 2.5 > bool Inf", []),
        ('sum by (a, b) (rate(x{b="c}"}[5m:1m])) / y offset 5m', ['x{b="c}"}', "y"]),
        ("SUM(job:orders:rate5m) WITHOUT (pod) or vector(0)", ["job:orders:rate5m"]),
        ("one * on (pod) group_left (node) bytes unless info # not_this", ["one", "bytes", "info"]),
        ("label_replace(up {a='\\''}, \"b\", `c`, 'd', 'e')", ["up {a='\\''}"]),
    ],
)
def test_a_querys_selectors_are_told_from_its_functions_labels_and_strings(query, found):
    assert selectors(query) == found
