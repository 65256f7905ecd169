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
from gpufleet.spec.ranges import fold
from gpufleet.targets.built import Object
from gpufleet.targets.kubernetes.objects import describe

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
# Patches, old commits and dumps can give any field any type.
ODD_SHAPE = (TypeError, ValueError, AttributeError, LookupError)


def classify(c: Comparison) -> list[Change]:
    found: list[Change] = []
    for classifier in _CLASSIFIERS:
        try:
            found += classifier(c)
        except ODD_SHAPE as error:
            reason = f"Run `gpufleet validate` to find it ({type(error).__name__}: {error})."
            found.append(
                change("a field has a value of the wrong type", "unknown", c.groups, reason)
            )
    return found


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
