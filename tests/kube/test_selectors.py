import pytest

from gpufleet.kube import selectors
from gpufleet.kube.selectors import HOSTNAME, REQUIRED, SURELY, Requirement, match, selects


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("In", [True, False, False]),
        ("NotIn", [False, True, True]),
        ("Exists", [True, True, False]),
        ("DoesNotExist", [False, False, True]),
        ("Gt", [True, True, True]),
    ],
)
def test_operators_on_the_value_another_and_none(operator, expected):
    selector = selectors.by_label_selector({"matchExpressions": [expression("a", operator, "1")]})
    assert [selects(selector, labels) for labels in ({"a": "1"}, {"a": "2"}, {})] == expected


def test_a_label_that_is_not_known_is_left_open():
    selector = selectors.by_labels({"gpu": True, "rack": 1})
    assert match(selector, {"gpu": "true"}, ()) == {frozenset([Requirement("rack", "In", ("1",))])}
    assert not match(selector, {"gpu": "true"}, {"rack"})
    assert not match(selector, {"gpu": "false"}, ())
    assert match(selector, {"gpu": "true", "rack": "1"}, ()) == SURELY


def test_a_pod_needs_its_node_selector_and_one_term():
    terms = [
        {"matchExpressions": [expression("rack", "In", "1")]},
        {"matchFields": [expression("metadata.name", "In", "n1")]},
    ]
    affinity = {REQUIRED: {"nodeSelectorTerms": terms}}
    selector = selectors.of_pods({"nodeSelector": {"pool": "a"}}, affinity)
    assert selects(selector, {"pool": "a", "rack": "1"})
    assert selects(selector, {"pool": "a", HOSTNAME: "n1"})
    assert not selects(selector, {"pool": "a"})
    assert not selects(selector, {"rack": "1"})
