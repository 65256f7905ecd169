"""The upgrade controller that the GPU and Network Operators share: NVIDIA/k8s-operator-libs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpufleet.extension.planning.changes import Change, Pace, by_limit
from gpufleet.extension.planning.comparison import change
from gpufleet.extension.planning.descriptors import Upgrade
from gpufleet.extension.planning.edits import Edit, in_words
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.kube.objects import Object


class Reload(NamedTuple):
    """How a changed driver reaches the nodes."""

    reason: str
    pace: Pace


def reload(upgrade: dict[str, Any], evicts: str, nodes: int, cap: Any) -> Reload:
    """`cap` is the share of the `nodes` that may be unavailable."""
    if not upgrade.get("autoUpgrade"):
        waits = "Automatic upgrades are off: each node waits until you empty it and delete its pod."
        return Reload(waits, "manual")
    parallel = upgrade.get("maxParallelUpgrades", 1)
    words = {"1": "Node by node", "0": "On many nodes at once"}
    how = words.get(str(parallel), f"On up to {parallel} nodes at a time")
    if str(parallel) != "1" and cap != "100%":
        how += f", but on no more than {cap} of them"
    is_limited = "rolling" in (by_limit(parallel or "100%", nodes), by_limit(cap, nodes))
    reason = f"{how}, the operator evicts {evicts} and loads the driver again."
    return Reload(reason, "rolling" if is_limited else "at-once")


def operator_upgrade(
    upgrade: Upgrade, served: dict[NodeGroup, Reload | None], pace: Pace
) -> Iterator[Change]:
    """`served` has the nodes with operands, each with None if the operator runs no driver there."""
    for group, how in served.items():
        if how:
            reason = f"Another version of the operator changes the driver's pods. {how.reason}"
            objects = upgrade.new.objects[:1]
            yield change(upgrade.summary, "drain", [group], reason, objects, how.pace)
    # Where the driver waits for a person, the other operands still restart.
    restarting = [group for group, how in served.items() if how is None or how.pace == "manual"]
    if restarting or not served:
        yield upgrade.restart(restarting, pace)


def policy_change(
    subject: str, found: list[Edit], group: NodeGroup, objects: Iterable[Object | None], pace: Pace
) -> Change:
    """For edits of an upgrade policy."""
    summary = f"{subject}: {in_words(found)}"
    if any(edit.path[-1] == "autoUpgrade" and edit.new for edit in found):
        reason = "If a change of the driver was waiting, the operator now empties nodes for it."
        return change(summary, "drain", [group], reason, objects, pace)
    return change(summary, "none", objects=objects)


def versions_first(found: list[Edit], unset: tuple[str, str]) -> str:
    """`595.91.07 to 580.126.20`, then the other edits. `unset` is for each side's lack of one."""
    versions = [
        f"{edit.old or unset[0]} to {edit.new or unset[1]}"
        for edit in found
        if edit.path == ("version",)
    ]
    if any(edit.under("version") and None in edit[1:] for edit in found):
        # A version needs its image named beside it.
        found = [edit for edit in found if not (edit.under("image") and None in edit[1:])]
    return in_words([*versions, *(edit for edit in found if edit.path != ("version",))])
