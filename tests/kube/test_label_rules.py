import pytest

from gpufleet.kube.label_rules import labels_gpus, labels_nics, read_rule, read_rules
from gpufleet.kube.objects import make


def term(feature, **tests):
    expressions = {key: {"op": op, "value": values} for key, (op, values) in tests.items()}
    return {"feature": feature, "matchExpressions": expressions}


def test_a_rule_on_cards_is_read_whole():
    card = term("pci.device", vendor=("In", ["10de"]), device=("In", ["2330"]))
    unless = term("rule.matched", pool=("DoesNotExist", None))
    rule = read_rule({"name": "a", "labels": {"x": True}, "matchFeatures": [card, unless]})
    assert (rule.labels, rule.devices, rule.unless) == ({"x": "true"}, {"2330"}, {"pool"})
    assert (rule.names, rule.patterns, rule.condition, rule.effects) == (None, None, "", "")


def test_other_tests_and_effects_are_kept_apart():
    terms = [term("system.name", nodename=("In", ["n1"])), term("cpu.model", id=("Gt", ["6"]))]
    rule = read_rule({"labels": {"x": "@cpu.model.id"}, "vars": {"v": 1}, "matchFeatures": terms})
    assert (rule.names, rule.variables, rule.is_dynamic) == ({"n1"}, {"v"}, True)
    assert ("cpu.model" in rule.condition, "vars" in rule.condition) == (True, False)
    assert ("cpu.model" in rule.effects, "vars" in rule.effects) == (False, True)


def test_rules_run_in_the_order_of_their_objects_names():
    objects = [
        make("v1", "NodeFeatureRule", name, spec={"rules": [{"name": each} for each in rules]})
        for name, rules in (("b", "1"), ("a", "32"))
    ]
    assert [rule.name for rule in read_rules(objects)] == ["3", "2", "1"]


@pytest.mark.parametrize(
    ("pci", "expected"),
    [
        ({}, (True, False, False)),
        ({"deviceLabelFields": ["vendor"], "deviceClassWhitelist": ["02", "03"]}, (True,) * 3),
        ({"deviceLabelFields": ["vendor"], "deviceClassWhitelist": ["0207"]}, (False, False, True)),
        ({"deviceClassWhitelist": ["02", "03"]}, (True, False, False)),
        ({"deviceLabelFields": ["vendor", "device"]}, (False,) * 3),
        ({"deviceLabelFields": None}, (False,) * 3),
    ],
)
def test_which_devices_a_worker_config_labels(pci, expected):
    config = {"sources": {"pci": pci}}
    nics = (labels_nics(config, link) for link in ("ethernet", "infiniband"))
    assert (labels_gpus(config), *nics) == expected
