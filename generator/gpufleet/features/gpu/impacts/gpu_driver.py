"""What happens to the GPU driver: NVIDIA/gpu-operator controllers/upgrade_controller.go.

The operator paces an edit of a DaemonSet's pods. Where a node gets another DaemonSet, Kubernetes
deletes its pod, and nothing paces that.
"""

from collections.abc import Iterator
from itertools import combinations

from msgspec.structs import replace

from gpufleet.catalog.stacks import stacks
from gpufleet.extension.planning.changes import Change, Pace
from gpufleet.extension.planning.comparison import Clash, Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, in_words
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.features.gpu.impacts import driver_pods, driver_upgrades
from gpufleet.features.gpu.impacts.driver_pods import Driver, driver, is_default, uses_own_objects
from gpufleet.features.gpu.impacts.driver_upgrades import Reload, policy_change, versions_first
from gpufleet.features.gpu.impacts.policy import gpu_map, gpu_policy, gpu_spec
from gpufleet.kube.kinds import PRUNED
from gpufleet.kube.objects import describe, dig, identity
from gpufleet.kube.selectors import by_labels

# What the pod has and the kernel modules do not (internal/config/driver_config_digest.go).
_POD_ONLY = ("imagePullPolicy", "imagePullSecrets", "resources")
_SAME_MODULES = (
    *_POD_ONLY,
    *(f"{part}.{key}" for part in ("manager", "gds", "gdrcopy") for key in _POD_ONLY),
    *("startupProbe", "livenessProbe", "readinessProbe", "hostNetwork", "nodeSelector"),
    *driver_pods.IN_DAEMONSETS,
)
# These are in the DaemonSet's name (controllers/object_controls.go, cleanupUnusedDriverDaemonSets;
# internal/state/driver.go, getDriverAppName).
_OTHER_DAEMONSET = ("usePrecompiled", "use_ocp_driver_toolkit", "driverType")
_THEN = "drain each node and delete its old driver pod. The manual's Upgrading has the commands."
_SWAPPED = (
    "Their driver pods stop together, and no GPU pod is evicted first. To go node by node, detach "
    f"the driver pods from their DaemonSet before you merge, then {_THEN}"
)
_OUTRUN = (
    "If the driver's new selector and the nodes' new labels do not arrive together, the driver "
    "pods stop at once. Give the nodes both labels in an earlier commit, with the pool's `labels`."
)
# Its upgrade controller lists the pods before it reads the nodes, and so may take a pod that has
# just lost its DaemonSet for one that only needs a restart (k8s-operator-libs, pkg/upgrade,
# BuildState and shouldRestartOnly).
_HANDED_OVER = (
    "As it starts, it can miss a node's evictions, or stall. The manual's Upgrading prevents both."
)
_CANARY = (
    "The driver pods of these nodes stop together, and the new ones evict what still holds a GPU. "
    "Put the nodes in `maintenance` first, and let their work end."
)
_STUCK = (
    "The NVIDIADriver stays, and its pods keep these nodes until you delete it. That stops them "
    f"together. To go node by node, detach the driver pods first, then {_THEN}"
)


def reload(c: Comparison, group: NodeGroup, each: Driver) -> Reload:
    evicts = "every pod" if dig(each.upgrade, "drain", "enable") else "the GPU pods"
    nodes = group.pool_size if each.has_own_object else c.gpu_nodes
    if (
        group.pool
        and group.pool.canary
        and each.owner["metadata"]["name"] == group.pool.canary.name
    ):
        nodes = len(group.pool.canary.nodes)
    cap = each.upgrade.get("maxUnavailable", "25%")
    return driver_upgrades.reload(each.upgrade, evicts, nodes, cap)


def default_versions(c: Comparison) -> tuple[str, str]:
    """Under OLM a policy may name no version, and then gets that of the operator's channel."""
    by_channel = {
        stack.packages["gpu"].channel: stack.image_parts("driver")["version"]
        for stack in stacks().values()
    }
    channels = [side["gpu"].settings.get("channel") if "gpu" in side else "" for side in c.installs]
    old, new = (by_channel.get(str(channel), "default") for channel in channels)
    return old, new


def changes(c: Comparison) -> Iterator[Change]:
    for state in (c.before, c.after):
        specs = [dig(gpu_spec(state), "driver"), *(d.get("spec") for d in state.of("NVIDIADriver"))]
        c.claim(gpu_map(state, dig(spec, "kernelModuleConfig", "name")) for spec in specs)
    c.claim_kinds("NVIDIADriver")
    used = set()
    for group in c.gpu_groups:
        old, new = driver(c.before, group.before), driver(c.after, group.after)
        used |= {identity(each.owner) for each in (old, new) if each}
        yield from _group_changes(c, group, old, new)
        if not all(each.is_certain for each in (old, new) if each):
            yield from _if_not_selected(c, group)
        if new and _outlives_its_key(c, new):
            summary = f"{group.title}: keeps the driver of {describe(new.owner)}, which stays"
            reason = f"Write `driver: {{}}` in the pool to follow the cluster's driver. {_STUCK}"
            yield change(summary, "drain", [group], reason, [new.owner], "manual")
    for obj in c.after.of("NVIDIADriver"):
        was = c.before.objects.get(identity(obj))
        found = list(edits(was.get("spec"), obj.get("spec"))) if was and not c.is_live else []
        if found and identity(obj) not in used:
            summary = f"{describe(obj)}: {in_words(found)}"
            reason = "It reaches no pool's nodes, only GPU nodes outside the pools, if any."
            if all(edit.under("upgradePolicy") for edit in found):
                yield Change(summary, "none", reason=reason)
            else:
                is_swapped = any(e.under(*_OTHER_DAEMONSET, "nodeSelector") for e in found)
                pace: Pace = "at-once" if is_swapped else "rolling"
                outside = ("GPU nodes outside the pools",)
                yield Change(summary, "drain", (), outside, reason, pace=pace)


def _if_not_selected(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    old = driver(c.before, group.before, only_certain=True)
    new = driver(c.after, group.after, only_certain=True)
    reason = "A driver's selector tests labels that are not known, so this may reach these nodes."
    for each in _group_changes(c, group, old, new):
        if each.impact != "none":
            yield replace(each, impact="unknown", reason=reason, pace=None)


def _outlives_its_key(c: Comparison, each: Driver) -> bool:
    """An NVIDIADriver that left Git, under a policy that is still there."""
    policy = gpu_policy(c.after)
    return bool(policy and identity(policy) not in c.left and identity(each.owner) in c.left)


def _group_changes(
    c: Comparison, group: NodeGroup, old: Driver | None, new: Driver | None
) -> Iterator[Change]:
    drivers = [each for each in (old, new) if each]
    owners = [each.owner for each in drivers]
    is_own = any(each.has_own_object and "nodeSelector" in each.settings for each in drivers)
    subject = f"{group.title}: GPU driver" if is_own else "GPU driver"
    if old and _is_stranded(c, old):
        summary = f"{subject} cannot finish leaving {describe(old.owner)}"
        yield change(summary, "drain", [group], _STUCK, owners, "at-once")
    elif old and new and _has_other_owner(old, new):
        yield _moved(c, group, subject, old, new)
    elif old and new:
        yield from _edited(c, group, subject, old, new)
    elif new:
        reason = "The operator evicts any GPU pods, and loads its driver."
        summary = " ".join(map(str, filter(None, (subject, new.settings.get("version")))))
        yield change(f"{summary} is installed", "drain", [group], reason, owners, "at-once")
    elif old:
        reason = "Its pods go on every node at once, and the hosts must bring their own driver."
        yield change(f"{subject} is removed", "drain", [group], reason, owners, "at-once")


def _is_stranded(c: Comparison, old: Driver) -> bool:
    """The operator stops looking after NVIDIADrivers, and leaves their DaemonSets.

    controllers/nvidiadriver_controller.go, "NVIDIADriver reconciliation skipped".
    """
    stays = old.has_own_object and identity(old.owner) in c.after.objects
    return stays and not uses_own_objects(c.after)


def _has_other_owner(old: Driver, new: Driver) -> bool:
    return (old.has_own_object or new.has_own_object) and identity(old.owner) != identity(new.owner)


def _moved(c: Comparison, group: NodeGroup, subject: str, old: Driver, new: Driver) -> Change:
    was, now = default_versions(c)
    is_same = old.settings.get("version", was) == new.settings.get("version", now)
    versions = [e for e in edits(old.settings, new.settings) if e.under("version") and not is_same]
    summary = f"{subject} {_in_words(c, versions) + ', and' if versions else ''}".rstrip()
    summary += f" moves from {describe(old.owner)} to {describe(new.owner)}"
    # The ClusterPolicy hands its pods over while they run (controllers/state_manager.go, step).
    # NVIDIADrivers that were there before may still hold nodes, and hand over nothing.
    is_handed_over = not old.has_own_object and not c.before.of("NVIDIADriver")
    is_canary = any(dig(each.owner, "metadata", "annotations", PRUNED) for each in (old, new))
    reason, pace = Reload(_CANARY if is_canary else _SWAPPED, "at-once")
    if is_handed_over and not is_canary:
        reason, pace = reload(c, group, new)
        reason += f" {_HANDED_OVER}" if pace != "manual" else ""
    return change(summary, "drain", [group], reason, [old.owner, new.owner], pace)


def _edited(
    c: Comparison, group: NodeGroup, subject: str, old: Driver, new: Driver
) -> Iterator[Change]:
    owners, how = [old.owner, new.owner], reload(c, group, new)
    if found := list(edits(old.settings, new.settings)):
        summary = f"{subject} {_in_words(c, found)}"
        if any(edit.under("nodeSelector") for edit in found) and not new.is_certain:
            reason = "Its selector tests labels that are not known, so nodes may change drivers."
            yield change(summary, "unknown", [group], reason, owners)
        elif any(edit.under(*_OTHER_DAEMONSET) for edit in found):
            yield change(summary, "drain", [group], _SWAPPED, owners, "at-once")
        elif _outruns_its_label(c, group, old, new):
            yield change(summary, "drain", [group], _OUTRUN, owners, "at-once")
        elif _restarts_in_place(c) and all(e.under(*_SAME_MODULES) for e in found):
            reason = "The driver's pods restart, and the kernel modules stay loaded."
            yield change(summary, "restart", [group], reason, owners, how.pace)
        else:
            yield change(summary, "drain", [group], how.reason, owners, how.pace)
    if found := list(edits(old.upgrade, new.upgrade)):
        yield policy_change(f"{subject} upgrades", found, group, owners, how.pace)


def _outruns_its_label(c: Comparison, group: NodeGroup, old: Driver, new: Driver) -> bool:
    """Whether the driver's selector and the nodes' labels change in one commit."""
    was, now = (by_labels(dig(each.owner, "spec", "nodeSelector")) for each in (old, new))
    return was != now and not (group.before.match(now) and group.after.match(was))


def _in_words(c: Comparison, found: list[Edit]) -> str:
    if any(edit.under("parameters") for edit in found):
        found = [edit for edit in found if not edit.under("kernelModuleConfig")]
    return versions_first(found, default_versions(c))


def _restarts_in_place(c: Comparison) -> bool:
    """Whether a driver pod restarts without a drain while its modules stay the same.

    NVIDIA/gpu-operator internal/predicates/restart_only.go, from 26.7.
    """
    if lines := [side["gpu"].line for side in c.installs if "gpu" in side and side["gpu"].line]:
        return min(lines) >= (26, 7)
    return bool(c.stack and c.stack.restarts_driver_pods_in_place)


def clashes(c: Comparison) -> Iterator[Clash]:
    for group in c.groups:
        taking = [
            obj
            for obj in c.after.of("NVIDIADriver")
            if group.after.match(by_labels(dig(obj, "spec", "nodeSelector")))
        ]
        for one, other in combinations(taking, 2):
            if is_default(one) == is_default(other) and c.differ_in_owner(one, other):
                text = f"{describe(one)} and {describe(other)} would select the same nodes."
                yield f"{text} The operator refuses that: delete the old one.", [group]
