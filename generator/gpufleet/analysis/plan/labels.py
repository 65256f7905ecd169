"""Which labels NodeFeatureRules give a node, and which nodes a selector then takes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpufleet.analysis.plan.state import State
from gpufleet.model.patterns import found_in
from gpufleet.targets.built import Object
from gpufleet.targets.kubernetes.node_matching import HOSTNAME
from gpufleet.targets.kubernetes.objects import dig, dig_map, dig_maps

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Probe(NamedTuple):
    """What NFD sees of a node. One whose name is not known stands for its pattern or its card."""

    name: str | None = None
    pattern: str | None = None
    devices: frozenset[str] = frozenset()


@dataclass(frozen=True)
class LabelRule:
    """A rule of the shapes that gpufleet writes. A test that is None is not made."""

    labels: dict[str, str]
    names: frozenset[str] | None
    patterns: frozenset[str] | None
    devices: frozenset[str] | None
    # Labels that no earlier rule may have set.
    unless: frozenset[str]

    def takes(self, probe: Probe, so_far: Mapping[str, str]) -> bool:
        return (
            (self.names is None or probe.name in self.names)
            and (self.patterns is None or any(fits(probe, each) for each in self.patterns))
            and (self.devices is None or not self.devices.isdisjoint(probe.devices))
            and self.unless.isdisjoint(so_far)
        )


def fits(probe: Probe, pattern: str) -> bool:
    return probe.pattern == pattern or bool(probe.name and found_in(pattern, probe.name))


def read_rule(rule: dict[str, Any]) -> LabelRule | None:
    """None for a rule that rests on features which a plan cannot know."""
    tests: dict[tuple[Any, ...], frozenset[str]] = {}
    for term in dig_maps(rule, "matchFeatures"):
        expressions = dig_map(term, "matchExpressions")
        if term.keys() != {"feature", "matchExpressions"} or not expressions:
            return None
        for key, test in expressions.items():
            what, values = (str(term["feature"]), key, str(dig(test, "op"))), dig(test, "value")
            if what in tests or not isinstance(values or [], list):
                return None
            tests[what] = frozenset(map(str, values or ()))
    unless = [what for what in tests if what[::2] == ("rule.matched", "DoesNotExist")]
    known = LabelRule(
        labels={key: _text(value) for key, value in dig_map(rule, "labels").items()},
        names=tests.pop(("system.name", "nodename", "In"), None),
        patterns=tests.pop(("system.name", "nodename", "InRegexp"), None),
        devices=tests.pop(("pci.device", "device", "In"), None),
        unless=frozenset(what[1] for what in unless),
    )
    rest = {what: values for what, values in tests.items() if what not in unless}
    is_plain = rest in ({}, {("pci.device", "vendor", "In"): {"10de"}})
    has_more = rule.keys() - {"name", "labels", "matchFeatures"}
    return known if is_plain and not has_more else None


def rules_of(objects: list[Object]) -> list[dict[str, Any]]:
    """In the order in which NFD runs them."""
    ordered = sorted(objects, key=lambda obj: obj["metadata"]["name"])
    return [rule for obj in ordered for rule in dig_maps(obj, "spec", "rules")]


def label_rules(state: State) -> list[LabelRule]:
    return [known for rule in rules_of(state.of("NodeFeatureRule")) if (known := read_rule(rule))]


def labels_from(rules: list[LabelRule], probe: Probe) -> dict[str, str]:
    labels: dict[str, str] = {}
    for rule in rules:
        if rule.takes(probe, labels):
            labels |= rule.labels
    return labels


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]


# A node must meet every requirement of one of the terms.
Selector = list[list[Requirement]]
# The requirements on labels that are not known, for each term that the known labels allow.
# Empty if the node is not selected.
Match = frozenset[frozenset[Requirement]]
SURELY: Match = frozenset([frozenset()])


def by_labels(labels: Any) -> Selector:
    return [[Requirement(key, "In", (_text(value),)) for key, value in dig_map(labels).items()]]


def by_label_selector(selector: Any) -> Selector:
    return [by_labels(dig(selector, "matchLabels"))[0] + _requirements(selector)]


def by_terms(selector: Any) -> Selector:
    return [_requirements(term) for term in dig_maps(selector, "nodeSelectorTerms")] or [[]]


def of_pods(spec: Any, affinity: Any) -> Selector:
    (labels,) = by_labels(dig(spec, "nodeSelector"))
    return [labels + term for term in by_terms(dig(affinity, REQUIRED))]


def _requirements(term: Any) -> list[Requirement]:
    found = []
    for test in dig_maps(term, "matchExpressions") + dig_maps(term, "matchFields"):
        key, values = str(test.get("key")), test.get("values")
        texts = tuple(map(_text, values)) if isinstance(values, list) else ()
        key = HOSTNAME if key == "metadata.name" else key
        found.append(Requirement(key, str(test.get("operator")), texts))
    return found


def match(selector: Selector, labels: Mapping[str, str], known: Container[str] | None) -> Match:
    """`known` has the keys whose absence from `labels` is a fact. None stands for every key."""

    def holds(test: Requirement) -> bool | None:
        if not (known is None or test.key in labels or test.key in known):
            return None
        is_in, exists = labels.get(test.key) in test.values, test.key in labels
        answers = {"In": is_in, "NotIn": not is_in, "Exists": exists, "DoesNotExist": not exists}
        return answers.get(test.operator)

    terms = frozenset(
        frozenset(test for test in term if holds(test) is None)
        for term in selector
        if all(holds(test) is not False for test in term)
    )
    return SURELY if terms >= SURELY else terms


def selected_keys(value: Any) -> Iterator[str]:
    """Every label key that a selector anywhere in `value` may test."""
    if isinstance(value, list):
        for item in value:
            yield from selected_keys(item)
    elif isinstance(value, dict):
        if "operator" in value:
            yield HOSTNAME if value.get("key") == "metadata.name" else str(value.get("key"))
        for key, item in value.items():
            if key.endswith(("odeSelector", "matchLabels")):
                yield from dig_map(item)
            yield from selected_keys(item)


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
