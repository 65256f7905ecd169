"""What fabrics need that no manifest of ours can provide, as lines of Markdown."""

from collections.abc import Iterator

from gpufleet.extension.built import Built
from gpufleet.kube.objects import dig_map
from gpufleet.markdown import codes
from gpufleet.model.cluster import Cluster


def prerequisites(cluster: Cluster, built: Built) -> list[str]:
    return [*_fabrics(cluster), *_cni(cluster), *_nic_driver(built)]


def _fabrics(cluster: Cluster) -> Iterator[str]:
    spec = cluster.spec
    for fabric in cluster.fabrics.values():
        if fabric.spec.mode == "existing":
            names = [*fabric.spec.resources, *(network.name for network in fabric.networks)]
            yield f"Fabric {fabric.name}, with {codes(names)}."
        elif fabric.is_efa:
            continue
        elif any(
            port.is_virtual for pool in cluster.fabric_pools for port in pool.ports_on(fabric.name)
        ):
            yield (
                f"For fabric {fabric.name}, Azure's feature `AKSInfinibandSupport`, registered "
                "before the node pool is made. For full speed, mount Azure's topology file of that "
                "size in the pods, and name it in `NCCL_TOPO_FILE`."
            )
        elif fabric.spec.link == "infiniband":
            yield f"A subnet manager on fabric {fabric.name}, with `defmember=full` partitions."
            if fabric.spec.mode == "sriov":
                yield (
                    "Virtualization in that subnet manager (`virt_enabled 2` in NVIDIA's OpenSM), "
                    f"or the VFs of fabric {fabric.name} stay down. Each VF needs a GUID. The "
                    "SR-IOV operator gives random ones, unless a node's "
                    "`/etc/sriov-operator/infiniband/guids` lists them. For VFs that you create "
                    "with `externallyManaged`, set the GUIDs too."
                )
        else:
            yield f"The switches of fabric {fabric.name}: lossless RoCE, MTU, VLANs and gateways."
    ours = {"default", *cluster.tenants, *(w.namespace for w in cluster.workloads.values())}
    ours |= {operator.namespace for operator in cluster.operators.values()}
    if others := {f.spec.namespace for f in cluster.fabrics.values() if f.networks} - ours:
        yield f"The namespace of a fabric's networks: {codes(sorted(others))}."
    if cluster.configures("sriov") and not (cluster.is_openshift or cluster.configures("network")):
        own = [fabric for fabric in cluster.fabrics.values() if fabric.spec.mode == "sriov"]
        pools = codes(f"{n.name}: {n.subnet}" for fabric in own for n in fabric.networks)
        yield f"Multus and nv-ipam, with the IPPools {pools}."
    if "sriov" in cluster.operators:
        firmware = ", and VFs and link type set in the NICs' firmware" if spec.secure_boot else ""
        yield f"ConnectX or BlueField ports, with SR-IOV and the IOMMU on in the BIOS{firmware}."
    if cluster.fabric_pools and spec.nic_driver.preinstalled:
        yield "The NIC driver on every node of a fabric."


def _cni(cluster: Cluster) -> Iterator[str]:
    ports = (port for pool in cluster.fabric_pools for port in pool.ports)
    if cluster.is_openshift or all(port.is_virtual for port in ports):
        return
    keys = ["operator.cniBinDirectory", "operator.cniNetworkDirectory"]
    if cluster.installs("sriov"):
        # The subchart installs its plugins by a value of its own, which the parent's comment
        # misnames (Mellanox/network-operator deployment/network-operator/charts/).
        keys.append("sriov-network-operator.operator.cniBinPath")
    if cluster.installs("network"):
        how = f"set {codes(keys)} in `operators.network.values`"
    else:
        how = f"the network operator's chart needs {codes(keys)}"
    if "sriov" in cluster.operators and not cluster.installs("sriov"):
        how += ", and the SR-IOV operator's chart needs `operator.cniBinPath`"
    is_derived = cluster.stack.defaults.from_distribution and cluster.installs("network")
    own = cluster.distribution.cni_folders if is_derived else None
    plugins, configs = own or ("/opt/cni/bin", "/etc/cni/net.d")
    yield (
        "A CNI that leaves Multus's configuration alone (for Cilium, `cni.exclusive=false`), "
        f"with its files in `{plugins}` and `{configs}`. For other folders, {how}."
    )


def _nic_driver(built: Built) -> Iterator[str]:
    # The operator makes a DaemonSet for each OS and kernel without regard to the affinity, and
    # one with no pods is never ready (Mellanox/network-operator pkg/state/state_ofed.go,
    # state_skel.go).
    specs = [dig_map(policy, "spec") for policy in built.objects("NicClusterPolicy")]
    if any(spec.get("ofedDriver") and spec.get("nodeAffinity") for spec in specs):
        yield (
            "A node with a Mellanox NIC outside the fabrics' pools must have the same OS and "
            "kernel as some node inside them. Otherwise the NicClusterPolicy stays `notReady`, "
            "although the pools' drivers work."
        )
    # Mellanox/network-operator-docs docs/release-notes.rst, known limitations.
    if any(spec.get("ofedDriver") for spec in specs):
        yield (
            "An uplink that is not a ConnectX or BlueField port, or else `nicDriver.preinstalled`. "
            "The NIC driver reloads every such port of a node, its own uplink too. It restores "
            "their addresses, but no VLAN, bond or OVS bridge."
        )
