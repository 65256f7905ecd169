"""Runs every classifier over one Kubernetes or OpenShift cluster."""

from collections.abc import Iterable, Iterator

from gpufleet.analysis.plan.classifiers import delivery, operators, others, workloads
from gpufleet.analysis.plan.features import feature_impacts
from gpufleet.analysis.plan.grouping import node_groups
from gpufleet.analysis.plan.installs import installs_in
from gpufleet.analysis.plan.owners import clashes
from gpufleet.catalog.stacks import Stack
from gpufleet.extension.planning.changes import IMPACTS, Change
from gpufleet.extension.planning.comparison import Comparison, change, merged
from gpufleet.extension.planning.state import Identity, State
from gpufleet.kube.objects import Object, describe
from gpufleet.kube.sorting import in_natural_order
from gpufleet.spec.ranges import fold

# They run after the features' own. `others` comes last: it takes what none of the rest has claimed.
_CLASSIFIERS = (operators.changes, workloads.changes, delivery.changes, others.changes)


def compare(
    before: State, after: State, left: frozenset[Identity], stack: Stack | None
) -> Comparison:
    installs = installs_in(before), installs_in(after)
    return Comparison(before, after, node_groups(before, after), left, stack, installs)


def classify(c: Comparison) -> list[Change]:
    own = [classifier for feature in feature_impacts() for classifier in feature.classifiers]
    return [each for classifier in (*own, *_CLASSIFIERS) for each in classifier(c)]


def obstacles(c: Comparison) -> Iterator[Change]:
    for text, groups in clashes(c):
        yield change("an object that stays behind is in the way", "unknown", groups, text)


def worst_first(changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(sorted(merged(changes), key=lambda each: -IMPACTS.index(each.impact)))


def described(objects: Iterable[Object]) -> Iterator[str]:
    """With like names as one range."""
    alike: dict[str, list[str]] = {}
    for obj in objects:
        name = obj["metadata"]["name"]
        alike.setdefault(describe(obj).removesuffix(name), []).append(name)
    for start, names in alike.items():
        yield from (start + term for term in fold(in_natural_order(names)))
