"""What the Network Operator does about its policy: Mellanox/network-operator pkg/state/."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.planning.changes import Change, Impact, Pace
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, embedded, in_words, settings
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.features.gpu.impacts import driver_upgrades
from gpufleet.features.gpu.impacts.driver_upgrades import Reload, policy_change, versions_first
from gpufleet.kube.objects import Object, dig, dig_map
from gpufleet.kube.selectors import of_pods

_UPGRADE = {"maxParallelUpgrades": 1, "drain": {"enable": True, "timeoutSeconds": 300}}
_DEFAULTS = {"ofedDriver": {"terminationGracePeriodSeconds": 300, "upgradePolicy": _UPGRADE}}
_PLUGINS = ("secondaryNetwork", "nvIpam", "rdmaSharedDevicePlugin", "sriovDevicePlugin")
_PLACEMENT = ("nodeAffinity", "tolerations")
_OUTRUN = (
    "Until both have arrived, the policy selects none of these nodes, and their ports go down. "
    "Give the nodes the new label in an earlier commit, with the pool's `labels`."
)
_PORTS_GO_DOWN = "The NIC's ports go down while its driver is swapped. Empty these nodes first."


def policy(state: State) -> Object | None:
    """The operator reconciles one name, and marks a policy of any other as ignored."""
    unmarked = (p for p in state.of("NicClusterPolicy") if dig(p, "status", "state") != "ignore")
    return state.named("NicClusterPolicy", "nic-cluster-policy") or next(unmarked, None)


def running(state: State, view: NodeView) -> dict[str, Any]:
    """The policy's settings, if it covers these nodes."""
    spec = dig_map(policy(state), "spec")
    if not view.match(of_pods(None, spec.get("nodeAffinity"))):
        return {}
    found = settings(spec, _DEFAULTS)
    for plugin in _PLUGINS:
        if dig(found, plugin, "config"):
            found[plugin]["config"] = embedded(found[plugin]["config"])
    return found


def reload(group: NodeGroup, spec: dict[str, Any]) -> Reload:
    """A limit that lets a whole pool go down together counts as none."""
    upgrade = dig_map(spec, "ofedDriver", "upgradePolicy")
    return driver_upgrades.reload(upgrade, "the node's pods", group.pool_size, "100%")


def changes(c: Comparison) -> Iterator[Change]:
    objects = [policy(c.before), policy(c.after)]
    c.claim(objects)
    if objects[0] and not objects[1]:
        reason = "The operator removes the NIC driver and its plugins."
        yield change("the NicClusterPolicy is deleted", "delete", (), reason, objects, "at-once")
    for group in c.groups:
        old, new = running(c.before, group.before), running(c.after, group.after)
        yield from _driver_changes(group, old, new, objects)
        if "ofedDriver" in old and "ofedDriver" in new and _outruns_its_labels(c, group):
            summary = "NIC driver may stop, since its policy and its nodes' labels change together"
            yield change(summary, "drain", [group], _OUTRUN, objects, "at-once")
        if old and new:
            yield from _plugin_changes(group, old, new, objects)


def _outruns_its_labels(c: Comparison, group: NodeGroup) -> bool:
    """NFD and the operator act each in its own time, so either may be first."""
    return not (running(c.before, group.after) and running(c.after, group.before))


def _driver_changes(
    group: NodeGroup, old: dict[str, Any], new: dict[str, Any], objects: list[Object | None]
) -> Iterator[Change]:
    was, now = dig_map(old, "ofedDriver"), dig_map(new, "ofedDriver")
    if not (was and now):
        if was or now:
            what = f"{now.get('version')} is installed" if now else "is removed"
            summary = f"{group.title}: NIC driver {what}"
            yield change(summary, "drain", [group], _PORTS_GO_DOWN, objects, "at-once")
        return
    found, how = list(edits(was, now)), reload(group, new)
    # Any edit of the DaemonSet's pod template starts an upgrade, its node affinity included.
    in_pod = [edit for edit in found if not edit.under("upgradePolicy")]
    words = [versions_first(in_pod, ("none", "none"))] if in_pod else []
    if not in_pod and list(dig_map(was, "env")) != list(dig_map(now, "env")):
        words.append("has its variables in another order")
    if moved := [key for key in _PLACEMENT if old.get(key) != new.get(key)]:
        words.append(f"reloads, since the policy for all fabric pools changes in {in_words(moved)}")
    if words:
        summary = f"NIC driver {'; '.join(words)}"
        yield change(summary, "drain", [group], how.reason, objects, how.pace)
    if upgrade := list(edits(dig_map(was, "upgradePolicy"), dig_map(now, "upgradePolicy"))):
        yield policy_change("NIC driver upgrades", upgrade, group, objects, how.pace)


def _plugin_changes(
    group: NodeGroup, old: dict[str, Any], new: dict[str, Any], objects: list[Object | None]
) -> Iterator[Change]:
    found: dict[Impact, list[Edit]] = {}
    has_plugins = any(plugin in new for plugin in _PLUGINS)
    for edit in edits(old | {"ofedDriver": None}, new | {"ofedDriver": None}):
        if has_plugins or not edit.under(*_PLACEMENT):
            found.setdefault(_impact(edit, new), []).append(edit)
    reasons = {
        "restart": "The plugins' pods restart. Running pods keep their interfaces.",
        "delete": "The operator deletes its DaemonSet, and pods on the fabric need what it does.",
    }
    for impact, alike in found.items():
        words = [f"{e.path[0]} changes" if e.under(*_PLACEMENT) else e for e in alike]
        summary = f"NicClusterPolicy: {in_words(words)}"
        pace: Pace = "rolling" if impact == "restart" else "at-once"
        yield change(summary, impact, [group], reasons.get(impact, ""), objects, pace)


def _impact(edit: Edit, new: dict[str, Any]) -> Impact:
    if edit.under(*_PLUGINS):
        part = edit.path[:2] if edit.under("secondaryNetwork") else edit.path[:1]
        return "restart" if dig(new, *part) else "delete"
    is_placement = edit.under(*_PLACEMENT, "deploymentNodeAffinity", "deploymentTolerations")
    return "restart" if is_placement else "unknown"
