"""What happens to the GPU driver: NVIDIA/gpu-operator controllers/upgrade_controller.go."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gpufleet.analysis.plan.comparison import Comparison, change
from gpufleet.analysis.plan.fields import Edit, edits, in_words
from gpufleet.analysis.plan.impacts.defaults import settings
from gpufleet.analysis.plan.labels import SURELY, by_labels
from gpufleet.analysis.plan.model import Change
from gpufleet.analysis.plan.nodes import Group, View
from gpufleet.analysis.plan.state import State
from gpufleet.targets.built import Object
from gpufleet.targets.kubernetes.objects import describe, dig, dig_map, identity, present

# What the pod has and the kernel modules do not (internal/config/driver_config_digest.go).
_POD_ONLY = ("imagePullPolicy", "imagePullSecrets", "resources")
_SAME_MODULES = (
    *_POD_ONLY,
    *(f"{part}.{key}" for part in ("manager", "gds", "gdrcopy") for key in _POD_ONLY),
    *("startupProbe", "livenessProbe", "readinessProbe", "hostNetwork", "nodeSelector"),
    *("tolerations", "priorityClassName", "labels", "annotations", "podSecurityContext"),
)
_FROM_DAEMONSETS = (
    "tolerations",
    "priorityClassName",
    "labels",
    "annotations",
    "podSecurityContext",
)


@dataclass(frozen=True)
class Driver:
    owner: Object
    settings: dict[str, Any]
    upgrade: dict[str, Any]
    # False where the selector rests on labels that are not known.
    is_certain: bool = True


def uses_own_objects(state: State) -> bool:
    return bool(dig(state.gpu_spec, "driver", "useNvidiaDriverCRD"))


def driver(state: State, view: View) -> Driver | None:
    """The driver that the operator runs on these nodes."""
    policy = settings("ClusterPolicy", state.gpu_spec)
    own = dict(dig_map(policy, "driver"))
    if state.gpu_policy is None or own.get("enabled") is False:
        return None
    owner, is_certain = state.gpu_policy, True
    if uses_own_objects(state):
        # The default object takes the nodes that no other selects.
        for owner in sorted(
            state.of("NVIDIADriver"), key=lambda d: bool(dig(d, "spec", "default"))
        ):
            if found := view.match(by_labels(dig(owner, "spec", "nodeSelector"))):
                own, is_certain = settings("NVIDIADriver", dig_map(owner, "spec")), found == SURELY
                break
        else:
            return None
    else:
        own |= {key: dig(policy, "daemonsets", key) for key in _FROM_DAEMONSETS}
        own |= {key: policy.get(key) for key in ("gds", "gdrcopy")}
        own["use_ocp_driver_toolkit"] = dig(policy, "operator", "use_ocp_driver_toolkit")
    for sidecar in ("gds", "gdrcopy"):
        if not dig(own, sidecar, "enabled"):
            own.pop(sidecar, None)
    if not dig(own, "rdma", "enabled"):
        own.pop("rdma", None)
    own["hostPaths"] = {k: v for k, v in dig_map(policy, "hostPaths").items() if "kubelet" not in k}
    own["parameters"] = dig(state.gpu_map(dig(own, "kernelModuleConfig", "name")), "data")
    upgrade = dict(dig_map(own.pop("upgradePolicy", None)))
    upgrade.setdefault("autoUpgrade", owner["kind"] == "NVIDIADriver")
    return Driver(owner, present(own), upgrade, is_certain)


def upgrade_in_words(upgrade: dict[str, Any], evicts: str) -> str:
    if not upgrade.get("autoUpgrade"):
        return "Automatic upgrades are off: each node waits until you empty it and delete its pod."
    at_once = upgrade.get("maxParallelUpgrades", 1)
    pace = {1: "Node by node", 0: "On many nodes at once"}.get(
        at_once, f"{at_once} nodes at a time"
    )
    return f"{pace}, the operator evicts {evicts} and loads the driver again."


def reload_in_words(each: Driver) -> str:
    drains = dig(each.upgrade, "drain", "enable")
    return upgrade_in_words(each.upgrade, "every pod" if drains else "the GPU pods")


def changes(c: Comparison) -> Iterator[Change]:
    for state in (c.before, c.after):
        specs = [dig(state.gpu_spec, "driver"), *(d.get("spec") for d in state.of("NVIDIADriver"))]
        c.claim(state.gpu_map(dig(spec, "kernelModuleConfig", "name")) for spec in specs)
    c.claim_kinds("NVIDIADriver")
    used = set()
    for group in c.gpu_groups:
        old, new = driver(c.before, group.before), driver(c.after, group.after)
        used |= {identity(each.owner) for each in (old, new) if each}
        yield from _group_changes(c, group, old, new)
        if new and _outlives_its_key(c, new):
            summary = f"{group.title}: keeps the driver of {describe(new.owner)}, which stays"
            reason = "The spec reaches these nodes' driver only once you delete that: a drain."
            yield change(summary, "none", [group], reason, [new.owner])
    for obj in c.after.of("NVIDIADriver"):
        was = c.before.objects.get(identity(obj))
        found = list(edits(was.get("spec"), obj.get("spec"))) if was and not c.is_live else []
        if found and identity(obj) not in used:
            summary = f"{describe(obj)}: {in_words(found)}"
            reason = "It reaches no pool's nodes, only GPU nodes outside the pools, if any."
            is_quiet = all(edit.under("upgradePolicy") for edit in found)
            outside = () if is_quiet else ("GPU nodes outside the pools",)
            yield Change(summary, "none" if is_quiet else "drain", (), outside, reason)


def _outlives_its_key(c: Comparison, each: Driver) -> bool:
    """An NVIDIADriver that left Git, under a policy that is still there."""
    policy = c.after.gpu_policy
    return bool(policy and identity(policy) not in c.left and identity(each.owner) in c.left)


def _group_changes(
    c: Comparison, group: Group, old: Driver | None, new: Driver | None
) -> Iterator[Change]:
    owners = [each.owner for each in (old, new) if each]
    is_own = any(
        owner["kind"] == "NVIDIADriver" and dig(owner, "spec", "nodeSelector") for owner in owners
    )
    subject = f"{group.title}: GPU driver" if is_own else "GPU driver"
    if old is None or new is None:
        if new:
            reason = "The operator evicts any GPU pods, and loads its driver."
            summary = " ".join(filter(None, (subject, new.settings.get("version"), "is installed")))
            yield change(summary, "drain", [group], reason, owners)
        elif old:
            reason = "Its pods go on every node at once, and the hosts must bring their own driver."
            yield change(f"{subject} is removed", "drain", [group], reason, owners)
        return
    if old.owner["kind"] != new.owner["kind"] or (
        new.owner["kind"] == "NVIDIADriver" and identity(old.owner) != identity(new.owner)
    ):
        versions = [e for e in edits(old.settings, new.settings) if e.under("version")]
        summary = f"{subject} {_in_words(versions) + ', and' if versions else ''}".rstrip()
        reason = "Another DaemonSet takes these nodes over, and loads the driver again."
        summary += f" moves from {describe(old.owner)} to {describe(new.owner)}"
        yield change(summary, "drain", [group], reason, owners)
        return
    if found := list(edits(old.settings, new.settings)):
        summary = f"{subject} {_in_words(found)}"
        if any(edit.under("nodeSelector") for edit in found) and not new.is_certain:
            reason = "Its selector tests labels that are not known, so nodes may change drivers."
            yield change(summary, "unknown", [group], reason, owners)
        elif c.restarts_driver_pods_in_place and all(e.under(*_SAME_MODULES) for e in found):
            reason = "The driver's pods restart, and the kernel modules stay loaded."
            yield change(summary, "restart", [group], reason, owners)
        else:
            yield change(summary, "drain", [group], reload_in_words(new), owners)
    if found := list(edits(old.upgrade, new.upgrade)):
        yield upgrade_change(f"{subject} upgrades", found, group, owners)


def upgrade_change(
    subject: str, found: list[Edit], group: Group, objects: Iterable[Object | None]
) -> Change:
    """For edits of an upgrade policy."""
    summary = f"{subject}: {in_words(found)}"
    if any(edit.path[-1] == "autoUpgrade" and edit.new for edit in found):
        reason = "If a change of the driver was waiting, the operator now empties nodes for it."
        return change(summary, "drain", [group], reason, objects)
    return change(summary, "none", objects=objects)


def _in_words(found: list[Edit]) -> str:
    if any(edit.under("parameters") for edit in found):
        found = [edit for edit in found if not edit.under("kernelModuleConfig")]
    return versions_first(found, "default")


def versions_first(found: list[Edit], unset: str) -> str:
    """`595.91.07 to 580.126.20`, then the other edits."""
    versions = [f"{e.old or unset} to {e.new or unset}" for e in found if e.path == ("version",)]
    if any(edit.under("version") and None in edit[1:] for edit in found):
        # A version needs its image named beside it.
        found = [edit for edit in found if not (edit.under("image") and None in edit[1:])]
    return in_words([*versions, *(edit for edit in found if edit.path != ("version",))])
