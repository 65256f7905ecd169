"""How quickly a change goes through its nodes."""

from __future__ import annotations

from typing import Any

from gpufleet.analysis.plan.comparison import Comparison
from gpufleet.analysis.plan.model import Pace
from gpufleet.analysis.plan.nodes import Group
from gpufleet.kube.objects import dig, dig_map


def by_limit(limit: Any, size: int) -> Pace:
    """`limit` is how many of `size` may be down together: a number or a percentage."""
    text = str(limit)
    number = text.removesuffix("%")
    if not (number.isascii() and number.isdigit()):
        return "at-once"
    # Rounded up, as DaemonSets and the GPU Operator do.
    together = -(-int(number) * size // 100) if text.endswith("%") else int(number)
    return "at-once" if together >= size > 1 else "rolling"


def of_operands(c: Comparison) -> Pace:
    """For an edit of the GPU Operator's DaemonSets, other than the driver's."""
    daemonsets = dig_map(c.after.gpu_spec, "daemonsets")
    if daemonsets.get("updateStrategy") == "OnDelete":
        return "manual"
    return by_limit(dig(daemonsets, "rollingUpdate", "maxUnavailable") or 1, c.gpu_nodes)


def of_config(c: Comparison, group: Group, label: str) -> Pace:
    """A new ConfigMap rolls a DaemonSet, but each node's pod follows a new label on its own."""
    is_relabelled = group.before.labels.get(label) != group.after.labels.get(label)
    return "at-once" if is_relabelled else of_operands(c)
