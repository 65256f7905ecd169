"""What a comparison finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gpufleet.spec.ranges import fold

Kind = Literal[
    "missing-node",
    "node-in-no-pool",
    "node-not-ready",
    "no-nfd-labels",
    "no-gpu",
    "wrong-card",
    "missing-labels",
    "no-driver",
    "driver-upgrade",
    "wrong-driver",
    "lost-gpus",
    "extra-gpus",
    "mig-failed",
    "mig-pending",
    "wrong-mig",
    "wrong-resources",
    "lost-vfs",
    "extra-vfs",
    "lost-rdma",
    "cordoned",
    "untolerated-taint",
]


class Difference(NamedTuple):
    """Its texts leave the node's name out, so that nodes with one fault can be listed together."""

    kind: Kind
    message: str
    cause: str
    fix: str


@dataclass(frozen=True)
class Drift:
    node: str
    pool: str | None
    difference: Difference


def amounts(numbers: Mapping[str, int]) -> str:
    """`8 x nvidia.com/gpu, 4 x nvidia.com/roce_[0-3]`"""
    by_number: dict[int, list[str]] = {}
    for name, number in sorted(numbers.items()):
        by_number.setdefault(number, []).append(name)
    terms = [f"{n} x {term}" for n, names in by_number.items() for term in fold(names)]
    return ", ".join(terms) or "none"


def pairs(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())
