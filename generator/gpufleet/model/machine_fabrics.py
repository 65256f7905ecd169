"""The fabrics that a pool's machine cannot be on."""

from gpufleet.catalog.distributions import CLOUD_TITLES
from gpufleet.findings import Rule
from gpufleet.model.defaults import machine_of
from gpufleet.spec import types

NOT_ON_MACHINE = Rule(
    "fabric-not-on-machine",
    "A machine has one kind of fast network, or none. A cloud's ports are virtual functions "
    "already, so SR-IOV has nothing to split. GKE attaches its RDMA networks in a way of its own.",
    "Use the fabric that `gpufleet explain MACHINE` names, or take the pool off this one.",
    "Azure/aks-rdma-infiniband; GoogleCloudPlatform/cluster-toolkit examples/gke-a3-ultragpu",
)
GKE_NETWORKS = {
    "gke-rdma": "GKE's own RDMA networks",
    "tcpx": "GPUDirect-TCPX",
    "tcpxo": "GPUDirect-TCPXO",
}
BY_HAND_ON_GKE = (
    "Set that up by Google's guide, and give the pods their networks and NCCL's plugin through "
    "`annotations`, `env` and `pod`."
)


def why_not(spec: types.Spec, pool: types.Pool, fabric: types.Fabric) -> tuple[str, str] | None:
    """What keeps the pool from the fabric, and the fix."""
    name, machine = machine_of(pool) or ("", None)
    if fabric.link == "efa" and fabric.mode != "existing":
        if spec.platform == "openshift":
            fix = "Install it yourself, and use `mode: existing` with `resources`."
            return "gpufleet installs EFA's device plugin on Kubernetes alone", fix
        if machine is None:
            fix = (
                "Add `machine`. For a type that the catalogue lacks, use `mode: existing` with "
                "`resources`."
            )
            return "the number of EFA devices comes from the pool's `machine`", fix
    if machine is None:
        return None
    if fabric.link == "efa":
        return None if machine.efa_devices else (f"a {name} has no EFA", NOT_ON_MACHINE.fix)
    if machine.link in GKE_NETWORKS:
        uses = f"a {name} uses {GKE_NETWORKS[machine.link]}, which gpufleet does not set up"
        return uses, f"Remove the fabric. {BY_HAND_ON_GKE}"
    if not fabric.has_ports:
        return None
    if machine.cloud and machine.link != fabric.link:
        has = {
            "efa": "Use `link: efa`.",
            "infiniband": "Use `link: infiniband` and `mode: shared`.",
        }
        lacks = f"{CLOUD_TITLES[machine.cloud]} gives a {name} no {fabric.link} ports"
        return lacks, has.get(machine.link or "", "Take the pool off the fabric.")
    if machine.has_virtual_rails and fabric.mode == "sriov":
        fix = "Use `mode: shared`, without `subnets`."
        return f"the ports of a {name} are virtual functions already", fix
    if machine.is_ethernet_only and fabric.link != "ethernet":
        return f"the ports of a {name} run only Ethernet", "Use `link: ethernet`."
    return None
