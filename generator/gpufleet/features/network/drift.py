"""A node's VFs and RDMA devices against its pool's."""

from collections.abc import Iterator

from gpufleet.dumps.nodes import LiveNode
from gpufleet.extension.drifting import Difference, DriftChecks, Kind, amounts
from gpufleet.extension.rules import Outcome
from gpufleet.features.network.build.sriov import MELLANOX_LABEL
from gpufleet.features.nfd.drift import NFD_PREFIX
from gpufleet.findings import listing
from gpufleet.model.cluster import Cluster, Fabric, Pool

# k8snetworkplumbingwg/sriov-network-operator pkg/consts/constants.go
_SRIOV_STATE = "sriovnetwork.openshift.io/state"


def _sriov_activity(node: LiveNode) -> str | None:
    state = node.annotations.get(_SRIOV_STATE, "Idle")
    return None if state == "Idle" else f"{_SRIOV_STATE}={state}"


def _draining(node: LiveNode) -> str | None:
    activity = _sriov_activity(node)
    return activity and f"The SR-IOV operator is draining it ({activity})."


def _differences(outcome: Outcome, pool: Pool, node: LiveNode) -> Iterator[Difference]:
    # The fabric's objects select the pool's nodes by these labels, unless older ones did already.
    had_ports = any(port.network.resource in node.capacity for port in pool.ports)
    if not (had_ports or pool.selector.items() <= node.labels.items()):
        return
    cluster = outcome.cluster
    for fabric in cluster.fabrics.values():
        if fabric.spec.mode == "existing":
            yield from _existing(cluster, pool, fabric, node)
            continue
        resources = (port.network.resource for port in pool.ports_on(fabric.name))
        wanted = {resource: pool.advertised[resource] for resource in resources}
        is_sriov = fabric.spec.mode == "sriov"
        if short := {r: n for r, n in wanted.items() if node.allocatable.get(r, 0) < n}:
            cause, fix = _why_short(cluster, pool, fabric, node, short)
            kind: Kind = "lost-vfs" if is_sriov else "lost-rdma"
            yield Difference(kind, _offers(node, short), cause, fix)
        more = {r: n for r, n in wanted.items() if node.allocatable.get(r, 0) > n}
        if is_sriov and more:
            cause = "Its SR-IOV policy is from another commit, or a second one feeds the resource."
            fix = "Sync the cluster, then delete SriovNetworkNodePolicies that the spec lacks."
            yield Difference("extra-vfs", _offers(node, more), cause, fix)


def _offers(node: LiveNode, wanted: dict[str, int]) -> str:
    found = {resource: node.allocatable.get(resource, 0) for resource in wanted}
    return f"offers {amounts(found)}, not {amounts(wanted)}"


def _why_short(
    cluster: Cluster, pool: Pool, fabric: Fabric, node: LiveNode, short: dict[str, int]
) -> tuple[str, str]:
    ports = pool.ports_on(fabric.name)
    affected = [port.name for port in ports if port.network.resource in short]
    is_sriov = fabric.spec.mode == "sriov"
    fix = "Read the log of the node's rdma-shared-dp pod."
    if is_sriov:
        namespace = cluster.operators["sriov"].namespace
        fix = f"Read the status of the node's SriovNetworkNodeState in {namespace}."
    if node.waits_for_nic_driver:
        return "Its NIC driver is not up.", "Read the log of the node's mofed pod."
    if is_sriov and (activity := _sriov_activity(node)):
        return f"The SR-IOV operator is reconfiguring it ({activity}).", f"Wait. {fix}"
    if all(node.capacity.get(resource, 0) >= n for resource, n in short.items()):
        return "The device plugin has stopped, or has marked the devices unhealthy.", fix
    if not any(node.capacity.get(port.network.resource) for port in ports):
        return _why_none(pool, node, fix)
    if not any(map(node.capacity.get, short)):
        cause = f"The node has no port {listing(affected)}, or that NIC has failed."
        return cause, f"Compare the pool's ports with `ip link` on the node. {fix}"
    if pool.spec.fabrics[fabric.name].externally_managed:
        return f"Whatever manages {listing(affected)} made too few VFs.", "Create more VFs there."
    return f"Not all VFs of {listing(affected)} came up, or its policy is out of date.", fix


def _why_none(pool: Pool, node: LiveNode, fix: str) -> tuple[str, str]:
    devices = [key for key in node.labels if key.startswith(f"{NFD_PREFIX}pci-")]
    if devices and MELLANOX_LABEL not in devices:
        cause = f"It lacks {MELLANOX_LABEL}, so NFD has found no Mellanox NIC."
        return cause, "Run `lspci -d 15b3:` on it. NFD must label PCI class 02, by vendor alone."
    return "Its policies are not applied yet, or its ports have other names.", fix


def _existing(cluster: Cluster, pool: Pool, fabric: Fabric, node: LiveNode) -> Iterator[Difference]:
    is_used = any(w.pool is pool and w.fabric is fabric for w in cluster.workloads.values())
    wanted = fabric.spec.resources if is_used or fabric.name in pool.spec.fabrics else {}
    if short := {r: n for r, n in wanted.items() if node.allocatable.get(r, 0) < n}:
        cause = f"Whatever sets up fabric {fabric.name} has not done so here, or uses other names."
        fix = f"Compare `fabrics.{fabric.name}.resources` with the node's allocatable resources."
        yield Difference("lost-rdma", _offers(node, short), cause, fix)


CHECKS = DriftChecks(node_fault=None, differences=_differences, draining=_draining, in_no_pool=None)
