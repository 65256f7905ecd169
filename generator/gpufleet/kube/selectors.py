"""Label selectors and node selectors, also where some of a node's labels are not known."""

from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from gpufleet.kube.objects import dig, dig_map, dig_maps

HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    def holds(self, labels: Mapping[str, str]) -> bool | None:
        """None for an operator that is not evaluated, such as Gt."""
        is_in, exists = labels.get(self.key) in self.values, self.key in labels
        answers = {"In": is_in, "NotIn": not is_in, "Exists": exists, "DoesNotExist": not exists}
        return answers.get(self.operator)


# A node must meet every requirement of one of the terms.
Selector = list[list[Requirement]]
# The requirements on labels that are not known, for each term that the known labels allow.
# Empty if the node is not selected.
Match = frozenset[frozenset[Requirement]]
SURELY: Match = frozenset([frozenset()])


def by_labels(labels: Any) -> Selector:
    pairs = dig_map(labels).items()
    return [[Requirement(key, "In", (label_text(value),)) for key, value in pairs]]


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
        texts = tuple(map(label_text, values)) if isinstance(values, list) else ()
        key = HOSTNAME if key == "metadata.name" else key
        found.append(Requirement(key, str(test.get("operator")), texts))
    return found


def match(selector: Selector, labels: Mapping[str, str], known: Container[str] | None) -> Match:
    """`known` has the keys whose absence from `labels` is a fact. None stands for every key."""

    def holds(test: Requirement) -> bool | None:
        is_known = known is None or test.key in labels or test.key in known
        return test.holds(labels) if is_known else None

    terms = frozenset(
        frozenset(test for test in term if holds(test) is None)
        for term in selector
        if all(holds(test) is not False for test in term)
    )
    return SURELY if terms >= SURELY else terms


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    """For labels that are all known. A requirement that is not evaluated is taken to hold."""
    return bool(match(selector, labels, None))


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


def label_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
