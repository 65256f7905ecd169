"""What `drift` finds, and how a feature takes part in it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.rules import Outcome
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.spec.ranges import fold_by_amount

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
    "no-nvlink",
    "cordoned",
    "untolerated-taint",
    "missing-taint",
]


class Difference(NamedTuple):
    """Its texts leave the node's name out, so that nodes with one fault can be listed together."""

    kind: Kind
    message: str
    cause: str
    fix: str


class DriftChecks(Struct, frozen=True, kw_only=True):
    """The `CHECKS` of a feature's `drift`. Features run in sync order, so from cause to symptom."""

    # A fault of the whole node. The first one found hides every other difference.
    node_fault: Callable[[Cluster, Pool, LiveNode], Difference | None] | None
    differences: Callable[[Outcome, Pool, LiveNode], Iterable[Difference | None]]
    # Says so if its operator is draining the node. One of its `differences` then stands for that.
    draining: Callable[[LiveNode], str | None] | None
    # Why a node with GPUs is in no pool.
    in_no_pool: Callable[[Cluster, LiveNode], Difference] | None


def amounts(numbers: Mapping[str, int]) -> str:
    """`8 x nvidia.com/gpu, 4 x nvidia.com/roce_[0-3]`"""
    terms = [f"{n} x {term}" for n, term in fold_by_amount(sorted(numbers.items()))]
    return ", ".join(terms) or "none"


def pairs(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())
