"""Patched or carried SR-IOV and NIC policies, against webhooks that are off under Helm."""

import re
from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame, edited, is_on, namespace_of, texts
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.object_checks import Flaw, checks_edited, unreached_pool
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error
from gpufleet.extension.shared_rules import HIDDEN_FROM_CAPACITY
from gpufleet.features.network.rules.fabrics import PORT_TWICE, SRIOV_WEBHOOK, VF_RESOURCE_NAME
from gpufleet.kube.objects import Object, describe, dig, dig_map, tolerate_all
from gpufleet.model.cluster import Cluster
from gpufleet.spec import limits
from gpufleet.spec.schema import strict_schema

_POLICY = "SriovNetworkNodePolicy"
_SELECTORS = ("vendor", "deviceID", "pfNames", "rootDevices", "netFilter")

BROKEN = error(
    "network-policy-broken",
    reason="The operator's webhook refuses this object, or the operator passes over it, or it "
    "drains or starves nodes. Under Helm the webhooks are off, so nothing else would tell.",
    fix="Correct the patch or the manifest.",
    source=f"{SRIOV_WEBHOOK}; Mellanox/network-operator api/v1alpha1/validator/",
)


def _vf_range(name: str) -> range | None:
    """The VFs that `port` or `port#first-last` claims."""
    if "#" not in name:
        return range(limits.VFS)
    match = re.fullmatch(r"[^#]+#([0-9]{1,4})-([0-9]{1,4})", name)
    return range(int(match[1]), int(match[2]) + 1) or None if match else None


def _node_policy(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    nics, vfs = dig_map(spec, "nicSelector"), spec.get("numVfs")
    is_infiniband = str(spec.get("linkType")).upper() == "IB"
    is_switchdev = spec.get("eSwitchMode") == "switchdev"
    is_vfio = spec.get("deviceType") == "vfio-pci"
    if obj["metadata"]["name"] == "default":
        yield "name", "has a name that the operator reserves"
    if not re.fullmatch(VF_RESOURCE_NAME, str(spec.get("resourceName", ""))):
        yield "resourceName", "needs a resourceName of up to 63 letters, digits and underscores"
    if not any(map(nics.get, _SELECTORS)):
        yield "nicSelector", "selects no port"
    if not isinstance(vfs, int) or vfs < 1 or (vfs > limits.VFS and nics.get("vendor") == "15b3"):
        yield "numVfs", f"needs a numVfs of 1 or more, and on Mellanox at most {limits.VFS}"
    for name in texts(nics.get("pfNames")):
        claimed = _vf_range(name)
        if "#" in name and (claimed is None or (isinstance(vfs, int) and claimed[-1] >= vfs)):
            yield "pfNames", f"has the range {name}, which is not within numVfs"
    if is_vfio and (is_on(spec, "isRdma") or is_infiniband):
        yield "vfio-pci", "has vfio-pci, which excludes RDMA and InfiniBand"
    if is_switchdev and is_infiniband:
        yield "switchdev", "has switchdev, which is for Ethernet only"
    if spec.get("vdpaType") and (is_vfio or not is_switchdev):
        yield "vdpaType", "has a vdpaType, which needs netdevice and switchdev"
    if spec.get("bridge") and (not is_switchdev or is_on(spec, "externallyManaged")):
        yield "bridge", "has a bridge, which needs switchdev and VFs of its own"


def _pool_config(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    offloads = dig(spec, "ovsHardwareOffloadConfig", "name")
    if offloads and spec.keys() & {"maxUnavailable", "nodeSelector"}:
        yield "ovsHardwareOffloadConfig", "cannot have both an offload config and a node pool"
    elif not offloads and "maxUnavailable" not in spec:
        yield "maxUnavailable", "has no maxUnavailable, so all of its nodes drain at once"


def _operator_config(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    if obj["metadata"]["name"] != "default":
        yield "name", "is passed over unless it is called default"
    if any("sriov.capable" in key for key in dig_map(spec, "configDaemonNodeSelector")):
        yield "sriov.capable", "selects on sriov.capable, which NFD sets only after it has run"


def _network(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    # Each kind names its own CNI plugin, which fails on the other link's VFs.
    right = {"infiniband": "SriovIBNetwork", "ethernet": "SriovNetwork"}
    for fabric in cluster.fabrics.values():
        names = [each.resource_name for each in fabric.networks if fabric.spec.mode == "sriov"]
        if spec.get("resourceName") in names and obj["kind"] != (kind := right[fabric.spec.link]):
            flaw = f"is on the {fabric.spec.link} VFs of fabric {fabric.name}"
            yield "resourceName", flaw, f"Use the kind {kind}."
    if spec.get("vlan") in (4095, 4096):
        yield "vlan", "has a VLAN id above 4094"


def _nic_policy(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    upgrade = dig_map(spec, "ofedDriver", "upgradePolicy")
    if obj["metadata"]["name"] != "nic-cluster-policy":
        yield "name", "is passed over unless it is called nic-cluster-policy"
    version = str(dig(spec, "ofedDriver", "version") or "")
    shape = strict_schema()["properties"]["nicDriver"]["properties"]["version"]["pattern"]
    if version and not re.search(shape, version[:200]):
        yield "version", "has a driver version of a form that the operator refuses"
    if is_on(upgrade, "safeLoad") and not is_on(upgrade, "autoUpgrade"):
        yield "safeLoad", "has safeLoad, which needs autoUpgrade"
    if "sriovDevicePlugin" in spec and "sriov" in cluster.operators:
        yield "sriovDevicePlugin", "runs a device plugin beside the SR-IOV operator's own"
    if "ipamPlugin" in dig_map(spec, "secondaryNetwork"):
        yield "ipamPlugin", "has ipamPlugin, which this operator no longer has"
    pools = cluster.fabric_pools
    if pool := unreached_pool(pools, spec.get("tolerations"), "nvidia.com/gpu"):
        yield "tolerations", f"keeps the NIC driver from tainted pool {pool}"
    pod = {"affinity": {"nodeAffinity": spec.get("nodeAffinity")}, "tolerations": tolerate_all()}
    covered = {pool.name for pool in NodeMatcher(cluster).pools_for({"spec": pod})}
    if pool := next((pool.name for pool in pools if pool.name not in covered), None):
        yield "nodeAffinity", f"keeps the NIC driver and Multus from pool {pool}"


def _ip_pool(cluster: Cluster, obj: Object, spec: dict[str, Any]) -> Iterator[Flaw]:
    if "gateway" not in spec and (spec.get("routes") or spec.get("defaultGateway")):
        yield "gateway", "has routes without a gateway, so it serves nobody"
    ours = {network.name for fabric in cluster.fabrics.values() for network in fabric.networks}
    if "nodeSelector" not in spec and obj["metadata"]["name"] in ours:
        yield "nodeSelector", "has no nodeSelector, so every node of the cluster takes a block"


_CHECKS = {
    _POLICY: _node_policy,
    "SriovNetworkPoolConfig": _pool_config,
    "SriovOperatorConfig": _operator_config,
    "SriovNetwork": _network,
    "SriovIBNetwork": _network,
    "NicClusterPolicy": _nic_policy,
    "IPPool": _ip_pool,
}


@checks_edited(BROKEN, *_CHECKS)
def policies_are_accepted(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    yield from _CHECKS[obj["kind"]](outcome.cluster, obj, dig_map(obj, "spec"))
    sriov = outcome.cluster.operators.get("sriov")
    # OpenShift also takes a network from its workload's namespace.
    is_bound = obj["kind"].startswith("Sriov") and obj["kind"] != "SriovNetwork"
    if is_bound and sriov and namespace_of(obj) not in ("", sriov.namespace):
        yield "namespace", f"is passed over outside the namespace {sriov.namespace}"


def _claims(matcher: NodeMatcher, obj: Object) -> Iterator[tuple[tuple[str, str], range]]:
    """The VFs that a policy claims, by pool and port."""
    pod = {"nodeSelector": dig(obj, "spec", "nodeSelector"), "tolerations": tolerate_all()}
    nics = dig_map(obj, "spec", "nicSelector")
    for pool in matcher.pools_for({"spec": pod}):
        for name in texts(nics.get("pfNames")) or texts(nics.get("rootDevices")):
            yield (pool.name, name.partition("#")[0]), _vf_range(name) or range(0)


@checks_outcome(PORT_TWICE)
def policies_claim_their_own_vfs(outcome: Outcome) -> Iterator[Problem]:
    if not (changed := edited(outcome, _POLICY)):
        return
    matcher, touched = NodeMatcher(outcome.cluster), set(map(id, changed))
    ours = [obj for obj in outcome.built.objects(_POLICY) if id(obj) not in touched]
    taken: dict[tuple[str, str], list[tuple[Object, range]]] = {}
    for obj in ours + changed:
        clashes = []
        for (pool, port), vfs in _claims(matcher, obj):
            earlier = taken.setdefault((pool, port), [])
            clashes += [(pool, port, o) for o, theirs in earlier if set(vfs).intersection(theirs)]
            earlier.append((obj, vfs))
        for pool, port, other in clashes[:1] if id(obj) in touched else ():
            message = f"{describe(obj)} claims {port} of pool {pool}, as {describe(other)} does"
            yield blame(outcome, obj, port, message, "Give each policy its own port or VF range.")


@checks_outcome(HIDDEN_FROM_CAPACITY)
def policies_match_the_spec(outcome: Outcome) -> Iterator[Problem]:
    for obj in edited(outcome, _POLICY):
        ports = (port for pool in outcome.cluster.fabric_pools for port in pool.ports)
        port = next((p for p in ports if p.policy_name == obj["metadata"]["name"]), None)
        vfs = dig(obj, "spec", "numVfs")
        if port and isinstance(vfs, int) and 0 < vfs <= limits.VFS and vfs != port.slots:
            gives = f"a patch gives fabric {port.fabric} {vfs} VFs"
            yield blame(outcome, obj, "numVfs", f"{gives}, and capacity counts {port.slots}")
