"""What NFD labels: the nodes that each NodeFeatureRule takes, and a worker's PCI devices."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from gpufleet.kube.objects import Object, dig, dig_map, dig_maps
from gpufleet.kube.selectors import label_text
from gpufleet.kube.taints import Taint

_NAMES, _PATTERNS = ("system.name", "nodename", "In"), ("system.name", "nodename", "InRegexp")
_DEVICES, _VENDOR = ("pci.device", "device", "In"), ("pci.device", "vendor", "In")
_READ = (_NAMES, _PATTERNS, _DEVICES)
# What a rule can do to a node that it takes, beside fixed labels and taints. Any other field may
# narrow it (kubernetes-sigs/node-feature-discovery api/nfd/v1alpha1/types.go, Rule).
_EFFECTS = ("annotations", "extendedResources", "vars", "varsTemplate", "labelsTemplate")
_GPU_CLASS = "0302"
_NIC_CLASSES = {"ethernet": "0200", "infiniband": "0207"}
# kubernetes-sigs/node-feature-discovery source/pci/pci.go, newDefaultConfig
_DEFAULTS = {"deviceClassWhitelist": ["03", "0b40", "12"], "deviceLabelFields": ["class", "vendor"]}


class LabelRule(Struct, frozen=True):
    """A test that is None is not made."""

    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    names: frozenset[str] | None
    patterns: frozenset[str] | None
    devices: frozenset[str] | None
    # Labels that no earlier rule may have set.
    unless: frozenset[str]
    # As JSON, or empty: the further tests, on features that only the node knows, and the effects.
    condition: str
    effects: str
    # The keys of its `vars`, which later rules can test.
    variables: frozenset[str]
    # Whether it gives labels or variables that depend on the node.
    is_dynamic: bool


def read_rules(objects: Iterable[Object]) -> list[LabelRule]:
    """The rules of these NodeFeatureRules, in the order in which NFD runs them."""
    ordered = sorted(objects, key=lambda obj: obj["metadata"]["name"])
    return [read_rule(rule) for obj in ordered for rule in dig_maps(obj, "spec", "rules")]


def read_rule(rule: dict[str, Any]) -> LabelRule:
    tests: dict[tuple[str, ...], frozenset[str]] = {}
    unless = set()
    unread = [
        [k, v] for k, v in rule.items() if k not in ("name", "labels", "taints", "matchFeatures")
    ]
    if rule.get("matchFeatures", []) != dig_maps(rule, "matchFeatures"):
        unread.append(["matchFeatures", rule["matchFeatures"]])
    for term in dig_maps(rule, "matchFeatures"):
        expressions = dig_map(term, "matchExpressions")
        if term.keys() != {"feature", "matchExpressions"} or not expressions:
            unread.append(["matchFeatures", term | {"matchExpressions": None}])
        for key, test in expressions.items():
            what, values = (str(term.get("feature")), key, str(dig(test, "op"))), dig(test, "value")
            if what[::2] == ("rule.matched", "DoesNotExist"):
                unless.add(key)
            elif what in _READ and what not in tests and type(values) is list:
                tests[what] = frozenset(map(str, values))
            elif (what, values) != (_VENDOR, ["10de"]):
                unread.append(["matchFeatures", [*what, values]])
    labels = {key: label_text(value) for key, value in dig_map(rule, "labels").items()}
    name = str(rule.get("name"))

    def as_json(*, of_effects: bool) -> str:
        parts = [part for part in unread if (part[0] in _EFFECTS) == of_effects]
        return json.dumps([name, *parts], sort_keys=True, default=str) if parts else ""

    # A value that starts with @ is read from a feature.
    reads_feature = any(value.startswith("@") for value in labels.values())
    has_template = any(rule.get(key) for key in ("labelsTemplate", "varsTemplate"))
    return LabelRule(
        name,
        labels,
        tuple(map(Taint.read, dig_maps(rule, "taints"))),
        names=tests.get(_NAMES),
        patterns=tests.get(_PATTERNS),
        devices=tests.get(_DEVICES),
        unless=frozenset(unless),
        condition=as_json(of_effects=False),
        effects=as_json(of_effects=True),
        variables=frozenset(dig_map(rule, "vars")),
        is_dynamic=reads_feature or has_template,
    )


def labels_gpus(config: Any) -> bool:
    """The GPU Operator knows pci-10de, and its forms with a class."""
    return _label_fields(config, _GPU_CLASS) in ({"vendor"}, {"class", "vendor"})


def labels_nics(config: Any, link: str) -> bool:
    """The NIC driver and SR-IOV know pci-15b3 alone."""
    return _label_fields(config, _NIC_CLASSES[link]) == {"vendor"}


def _label_fields(config: Any, device_class: str) -> set[str]:
    """What the label of such a device is made of. Empty if it gets none."""
    pci = _DEFAULTS | dig_map(config, "sources", "pci")
    classes, fields = (map(str, pci[key]) if type(pci[key]) is list else () for key in _DEFAULTS)
    return set(fields) if device_class.startswith(tuple(classes)) else set()
