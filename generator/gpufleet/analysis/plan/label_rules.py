"""Which labels NodeFeatureRules give a node, as far as a plan can read them."""

from __future__ import annotations

import json
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpufleet.analysis.plan.labels import label_text
from gpufleet.analysis.plan.state import State
from gpufleet.kube.objects import dig, dig_map, dig_maps
from gpufleet.model.patterns import found_in
from gpufleet.model.pools import POOL_LABEL

_NAMES, _PATTERNS = ("system.name", "nodename", "In"), ("system.name", "nodename", "InRegexp")
_DEVICES, _VENDOR = ("pci.device", "device", "In"), ("pci.device", "vendor", "In")
# What a rule can do to a node that it takes, beside fixed labels. Any other field may narrow it
# (kubernetes-sigs/node-feature-discovery api/nfd/v1alpha1/types.go, Rule).
_EFFECTS = ("annotations", "taints", "extendedResources", "vars", "varsTemplate", "labelsTemplate")


class Probe(NamedTuple):
    """What NFD sees of a node. One whose name is not known stands for its pattern or its card."""

    name: str | None = None
    pattern: str | None = None
    devices: frozenset[str] = frozenset()


@dataclass(frozen=True)
class LabelRule:
    """A test that is None is not made."""

    name: str
    labels: dict[str, str]
    names: frozenset[str] | None
    patterns: frozenset[str] | None
    devices: frozenset[str] | None
    # Labels that no earlier rule may have set.
    unless: frozenset[str]
    # As JSON, or empty: the further tests, on features that a plan cannot know, and the effects.
    condition: str
    effects: str
    # Whether it gives labels that depend on the node, or decides which later rules match.
    hides_labels: bool

    @property
    def is_assumed(self) -> bool:
        """A pool's nodes are taken to meet its rule's further tests, and no node another's."""
        return not self.condition or POOL_LABEL in self.labels

    def may_take(self, probe: Probe) -> bool:
        return (
            (self.names is None or probe.name in self.names)
            and (self.patterns is None or any(fits(probe, each) for each in self.patterns))
            and (self.devices is None or not self.devices.isdisjoint(probe.devices))
        )

    def meets_condition(self, pool: str | None) -> bool:
        has_own_test = any(test is not None for test in (self.names, self.patterns, self.devices))
        return self.is_assumed and (has_own_test or self.labels.get(POOL_LABEL) == pool)


def fits(probe: Probe, pattern: str) -> bool:
    return probe.pattern == pattern or bool(probe.name and found_in(pattern, probe.name))


def _read(rule: dict[str, Any]) -> LabelRule:
    tests: dict[tuple[str, ...], frozenset[str]] = {}
    unless = set()
    unread = [[k, v] for k, v in rule.items() if k not in ("name", "labels", "matchFeatures")]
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
            elif (
                what in (_NAMES, _PATTERNS, _DEVICES) and what not in tests and type(values) is list
            ):
                tests[what] = frozenset(map(str, values))
            elif (what, values) != (_VENDOR, ["10de"]):
                unread.append(["matchFeatures", [*what, values]])
    labels = {key: label_text(value) for key, value in dig_map(rule, "labels").items()}
    name = str(rule.get("name"))

    def as_json(*, of_effects: bool) -> str:
        parts = [part for part in unread if (part[0] in _EFFECTS) == of_effects]
        return json.dumps([name, *parts], sort_keys=True, default=str) if parts else ""

    # A value that starts with @ is read from a feature.
    is_dynamic = any(value.startswith("@") for value in labels.values())
    has_template = any(rule.get(key) for key in ("labelsTemplate", "varsTemplate"))
    return LabelRule(
        name,
        labels,
        names=tests.get(_NAMES),
        patterns=tests.get(_PATTERNS),
        devices=tests.get(_DEVICES),
        unless=frozenset(unless),
        condition=as_json(of_effects=False),
        effects=as_json(of_effects=True),
        hides_labels=is_dynamic or has_template or POOL_LABEL in dig_map(rule, "vars"),
    )


def label_rules(state: State) -> list[LabelRule]:
    """In the order in which NFD runs them."""
    ordered = sorted(state.of("NodeFeatureRule"), key=lambda obj: obj["metadata"]["name"])
    return [_read(rule) for obj in ordered for rule in dig_maps(obj, "spec", "rules")]


class Ruled(NamedTuple):
    """What the rules do to one node."""

    labels: Mapping[str, str]
    effects: tuple[str, ...]
    hides_labels: bool


def run_rules(
    rules: list[LabelRule], probe: Probe, pool: str | None, contrary: Container[str] = ()
) -> Ruled:
    """`contrary` has the conditions that turn out otherwise than assumed."""
    labels: dict[str, str] = {}
    taken = []
    for rule in rules:
        if not (rule.may_take(probe) and rule.unless.isdisjoint(labels)):
            continue
        if not rule.condition or rule.meets_condition(pool) != (rule.condition in contrary):
            labels |= rule.labels
            taken.append(rule)
    effects = tuple(rule.effects for rule in taken if rule.effects)
    return Ruled(labels, effects, any(rule.hides_labels for rule in taken))
