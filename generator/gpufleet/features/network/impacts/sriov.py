"""What the SR-IOV config daemon does about each port of each node.

k8snetworkplumbingwg/sriov-network-operator pkg/plugins/mellanox (reboots) and pkg/plugins/generic
(drains). It compares the port with what all policies ask of it, so their names do not matter.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gpufleet.extension.planning.changes import Change, Impact, Pace, by_limit, worst
from gpufleet.extension.planning.comparison import Comparison, change
from gpufleet.extension.planning.edits import Edit, edits, folded, in_words, look_up, settings
from gpufleet.extension.planning.nodes import NodeGroup, NodeView
from gpufleet.extension.planning.state import State
from gpufleet.kube.merging import merge_patch
from gpufleet.kube.objects import Object, dig, dig_map, present
from gpufleet.kube.selectors import SURELY, Match, by_label_selector, by_labels

# For a policy that names no port, and so takes every port of a vendor or a model.
ANY_PORT = "every matching port"
_MELLANOX = "15b3"
# pkg/webhook/mutate.go
_DEFAULTS = {"priority": 99, "deviceType": "netdevice", "eSwitchMode": "legacy"}
_IMPACTS: dict[str, Impact] = {
    "numVfs": "reboot",
    "linkType": "reboot",
    **dict.fromkeys(("mtu", "isRdma", "deviceType", "eSwitchMode", "vdpaType", "vfs"), "drain"),
    "externallyManaged": "drain",
    **dict.fromkeys(("resourceName", "needVhostNet", "excludeTopology"), "restart"),
}
_NOT_THE_PORT = ("nodeSelector", "nicSelector", "priority")
_LINKS = {"SriovIBNetwork": "IB", "SriovNetwork": "ETH"}


class PortRequest(Struct, frozen=True):
    """What one policy asks of one port."""

    policy: Object
    settings: dict[str, Any]
    match: Match

    @property
    def vfs(self) -> range:
        first, _, last = str(self.settings.get("vfs", "")).partition("-")
        if first.isdigit() and last.isdigit():
            return range(int(first), int(last) + 1)
        return range(self.settings.get("numVfs", 0))


def claims(state: State, view: NodeView) -> dict[str, list[PortRequest]]:
    """By port, with the policy that wins an overlap first."""
    ports: dict[str, list[PortRequest]] = {}
    specs = [
        (policy, settings(dig_map(policy, "spec"), _DEFAULTS), found)
        for policy, found in state.selecting("SriovNetworkNodePolicy", by_labels, view)
        if policy["metadata"]["name"] != "default"
    ]
    for policy, spec, found in sorted(specs, key=lambda each: each[1].get("priority", 99)):
        nic = dig_map(spec, "nicSelector")
        asked = {key: value for key, value in spec.items() if key not in _NOT_THE_PORT}
        asked["linkType"] = str(spec.get("linkType", "")).upper() or _link_of(state, spec)
        asked["isRdma"] = asked["linkType"] == "IB" or spec.get("isRdma")
        names = nic.get("pfNames") or nic.get("rootDevices") or [ANY_PORT]
        narrowed = {k: v for k, v in nic.items() if v not in (names, _MELLANOX)}
        for name in names:
            port, _, vfs = str(name).partition("#")
            whole = vfs in ("", f"0-{asked.get('numVfs', 0) - 1}")
            own = present({**asked, "vfs": None if whole else vfs, "nicSelector": narrowed})
            ports.setdefault(port, []).append(PortRequest(policy, own, found))
    return ports


def on_port(ports: dict[str, list[PortRequest]], port: str) -> list[PortRequest]:
    return ports.get(port, []) + (ports.get(ANY_PORT, []) if port != ANY_PORT else [])


def groups_with_vfs(c: Comparison) -> list[NodeGroup]:
    return [group for group in c.groups if claims(c.after, group.after)]


def _link_of(state: State, spec: dict[str, Any]) -> str | None:
    """A policy without a link type leaves the port's, which the networks on it tell."""
    for network in state.of(*_LINKS):
        if dig(network, "spec", "resourceName") == spec.get("resourceName"):
            return _LINKS[network["kind"]]
    return None


def _port(all_claims: list[PortRequest]) -> dict[str, Any]:
    """Policies that share a port get the larger VF count and MTU (api/v1/helper.go)."""
    port: dict[str, Any] = {}
    for claim in reversed(all_claims):
        port |= claim.settings
    for key in ("numVfs", "mtu"):
        port[key] = max((claim.settings.get(key, 0) for claim in all_claims), default=0) or None
    for key in ("resourceName", "vfs"):
        values = sorted({str(claim.settings[key]) for claim in all_claims if key in claim.settings})
        port[key] = ", ".join(values) or None
    return present(port)


def chart_values(c: Comparison) -> list[dict[str, Any]]:
    """Before and after. The Network Operator's chart brings the SR-IOV operator."""
    return [side["network"].values if "network" in side else {} for side in c.installs]


def daemon_configs(c: Comparison) -> tuple[dict[str, Any], dict[str, Any]]:
    """The SriovOperatorConfig's settings before and after. Under Helm the chart makes it."""
    configs = (state.named("SriovOperatorConfig", "default") for state in (c.before, c.after))
    old, new = (dig_map(config, "spec") for config in configs)
    charts = [dig_map(v, "sriov-network-operator", "sriovOperatorConfig") for v in chart_values(c)]
    return old or charts[0], merge_patch(new, charts[1])


def changes(c: Comparison) -> Iterator[Change]:
    c.claim_kinds("SriovNetworkNodePolicy", "SriovNetworkPoolConfig")
    _, daemon = daemon_configs(c)
    for group in c.groups:
        yield from _port_changes(c, group, daemon)
        yield from _pool_changes(c, group)


def _port_changes(c: Comparison, group: NodeGroup, daemon: dict[str, Any]) -> Iterator[Change]:
    old, new = claims(c.before, group.before), claims(c.after, group.after)
    sets_firmware = "mellanox" not in str(daemon.get("disablePlugins"))
    # The labels and the policies are synced apart, the labels first.
    meanwhile = claims(c.before, group.after)
    found: dict[tuple[str, Impact], dict[str, list[PortRequest]]] = {}
    for port in {**old, **new}:
        was, now = on_port(old, port), on_port(new, port)
        verdict = _judge(was, now, sets_firmware=sets_firmware)
        if port in old and port not in meanwhile and not _port(was).get("externallyManaged"):
            what, impact = verdict or ("new node labels reset the VFs", "drain")
            verdict = what, worst([impact, "drain"])
        if verdict:
            found.setdefault(verdict, {})[port] = now or was
    for (what, impact), ports in found.items():
        policies = [claim.policy for each in ports.values() for claim in each]
        config = _pool_config(c.after, group.after)
        limit = dig(config, "spec", "maxUnavailable") if config else 1
        is_paced = impact in ("drain", "reboot") and not daemon.get("disableDrain")
        pace = _pace(group, limit) if is_paced else "at-once"
        summary = f"{group.title}: {what} on {folded(ports)}"
        yield change(summary, impact, [group], _reason(impact, limit, daemon), policies, pace)


def _pace(group: NodeGroup, limit: Any) -> Pace:
    """A pool config without a limit drains all its nodes together, and one of 0 drains none."""
    return "manual" if limit == 0 else by_limit(limit, group.pool_size)


def _judge(
    was: list[PortRequest], now: list[PortRequest], *, sets_firmware: bool
) -> tuple[str, Impact] | None:
    old, new = _port(was), _port(now)
    is_external = (new or old).get("externallyManaged")
    at_most: Impact = "reboot" if sets_firmware and not is_external else "drain"
    if not now and _nodes(was) != SURELY:
        return "nodes with labels that are not known may lose their VFs", "unknown"
    if not now:
        # The firmware's count goes to 0 at the next boot, whenever that is.
        return f"{old.get('numVfs', 0)} to 0 VFs", "restart" if is_external else "drain"
    if not was:
        return f"0 to {new.get('numVfs', 0)} VFs", "reboot" if _needs_iommu(new) else at_most
    found = [edit for edit in edits(old, new) if not (edit.under("linkType") and edit.new is None)]
    impacts = [look_up(edit, _IMPACTS, "unknown") for edit in found]
    impacts = [at_most if impact == "reboot" else impact for impact in impacts]
    if old.get("externallyManaged") and not is_external:
        # The firmware may hold more VFs than the policy asks for.
        impacts.append(at_most)
    if _needs_iommu(new) and not _needs_iommu(old):
        impacts.append("reboot")
    words = [_in_words(edit) for edit in found]
    if _nodes(was) != _nodes(now):
        words.append("other nodes, by labels that are not known, get VFs")
        impacts.append("unknown")
    return (in_words(words), worst(impacts)) if words else None


def _nodes(all_claims: list[PortRequest]) -> Match:
    terms = frozenset(term for claim in all_claims for term in claim.match)
    return SURELY if terms >= SURELY else terms


def _needs_iommu(port: dict[str, Any]) -> bool:
    """The generic plugin then sets kernel arguments."""
    return bool(port.get("deviceType") == "vfio-pci")


def _in_words(edit: Edit) -> str:
    if edit.under("numVfs"):
        return f"{edit.old or 0} to {edit.new or 0} VFs"
    label = {"linkType": "link type", "mtu": "MTU"}.get(edit.path[0])
    return str(edit._replace(path=(label,)) if label else edit)


def _reason(impact: Impact, limit: Any, daemon: dict[str, Any]) -> str:
    words = {"1": "one at a time", "0": "once you raise maxUnavailable", "None": "all at a time"}
    pace = words.get(str(limit), f"{limit} at a time")
    drains = not daemon.get("disableDrain")
    if impact == "reboot":
        action = "drains and reboots each node" if drains else "reboots each node without a drain"
        return f"The NIC takes this only at boot: the SR-IOV operator {action}, {pace}."
    if impact == "drain" and drains:
        return f"The SR-IOV operator drains each node, {pace}, and sets its VFs up again."
    return {
        "drain": "Draining is off, so pods lose their VFs as they run. Empty these nodes first.",
        "restart": "The SR-IOV device plugin restarts. Running pods keep their VFs.",
    }.get(impact, "")


def _pool_config(state: State, view: NodeView) -> Object | None:
    selects = state.selecting("SriovNetworkPoolConfig", by_label_selector, view)
    return next((config for config, _ in selects), None)


def _pool_changes(c: Comparison, group: NodeGroup) -> Iterator[Change]:
    configs = [_pool_config(c.before, group.before), _pool_config(c.after, group.after)]
    specs = (dig_map(config, "spec") if config else {"maxUnavailable": 1} for config in configs)
    old, new = (present(spec | {"nodeSelector": None}) for spec in specs)
    impacts: dict[str, Impact] = {"maxUnavailable": "none", "rdmaMode": "reboot"}
    for edit in edits(old, new):
        impact = look_up(edit, impacts, "unknown")
        reason = "The RDMA mode is a kernel argument." if impact == "reboot" else ""
        if edit.under("maxUnavailable") and edit.old == 0:
            impact, reason = "reboot", "If a change of the VFs was waiting, it now goes ahead."
        groups = () if impact == "none" else [group]
        pace = None if impact == "unknown" else _pace(group, new.get("maxUnavailable"))
        yield change(f"{group.title}: SR-IOV {edit}", impact, groups, reason, configs, pace)
