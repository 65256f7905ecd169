"""Runs every classifier over one Kubernetes or OpenShift cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpufleet.analysis.plan.comparison import Classifier, Comparison, change, merged
from gpufleet.analysis.plan.fields import in_natural_order
from gpufleet.analysis.plan.impacts import (
    delivery,
    gpu_driver,
    membership,
    mig,
    networks,
    nic,
    operands,
    operators,
    others,
    sharing,
    sriov,
    workloads,
)
from gpufleet.analysis.plan.model import IMPACTS, Change
from gpufleet.analysis.plan.owners import clashes
from gpufleet.kube.objects import Object, describe
from gpufleet.spec.ranges import fold

# `others` comes last: it takes the objects that none of the rest has claimed.
_CLASSIFIERS: tuple[Classifier, ...] = (
    membership.changes,
    sriov.changes,
    mig.changes,
    sharing.changes,
    gpu_driver.changes,
    operands.changes,
    nic.changes,
    operators.changes,
    networks.changes,
    workloads.changes,
    delivery.changes,
    others.changes,
)


def classify(c: Comparison) -> list[Change]:
    return [each for classifier in _CLASSIFIERS for each in classifier(c)]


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
