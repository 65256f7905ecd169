"""RDMA fabrics, through the Network Operator and the SR-IOV operator."""

from msgspec.structs import replace

from gpufleet.extension import descriptors
from gpufleet.extension.building import policy_health_check
from gpufleet.features.network import install
from gpufleet.features.network.build import fabrics, nic_policy, operands, sriov
from gpufleet.features.network.prerequisites import prerequisites
from gpufleet.spec import types
from gpufleet.spec.types.operators import SriovOperator

NETWORK = descriptors.Operator(
    key="network",
    title="Network Operator",
    names=("network-operator", "nvidia-network-operator"),
    needed=install.needs_network,
    settings=types.PackagedOperator,
    description="The Network Operator.",
    install=install.install_network,
    # The chart holds a NodeFeatureRule, so NFD's CRDs must be there.
    waits_for=(descriptors.NAMESPACES, "nfd-operator"),
    after=("nfd",),
    compiles_driver=lambda cluster: not cluster.spec.nic_driver.preinstalled,
)
SRIOV = descriptors.Operator(
    key="sriov",
    title="SR-IOV operator",
    names=("sriov-network-operator",),
    needed=install.needs_sriov,
    settings=SriovOperator,
    description="The SR-IOV operator. On Kubernetes it comes in the network chart.",
    install=install.install_sriov,
    waits_for=(descriptors.NAMESPACES,),
    after=("nfd",),
    compiles_driver=None,
)
SRIOV_CONFIG = descriptors.FeatureComponent(
    name="sriov-config",
    build=sriov.sriov_config,
    path=("fabrics",),
    waits_for=(SRIOV.component,),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    base=lambda objects: objects,
)
NIC_POLICY = descriptors.FeatureComponent(
    name="nic-policy",
    build=nic_policy.nic_policy,
    path=("fabrics",),
    waits_for=(NETWORK.component, "nfd"),
    after=(),
    awaited_by="none",
    hashed_kinds=(),
    base=nic_policy.base,
)
FABRICS = descriptors.FeatureComponent(
    name="fabrics",
    build=fabrics.fabrics,
    path=("fabrics",),
    # The NIC policy brings the CRD of the address pools.
    waits_for=(descriptors.NAMESPACES, NETWORK.component, NIC_POLICY.name, SRIOV_CONFIG.name),
    after=(),
    awaited_by="on-fabric",
    hashed_kinds=(),
    base=lambda objects: [],
)
CLUSTER_POLICY = descriptors.CustomResource(
    group="mellanox.com",
    kind="NicClusterPolicy",
    # Mellanox/network-operator pkg/state/state_ofed.go
    health_check=policy_health_check(
        "waiting for the operands; this never ends if a Mellanox node outside the pools has "
        "another OS or kernel"
    ),
    operands=operands.of_policy,
    config_maps={},
)
NODE_POLICY = replace(CLUSTER_POLICY, kind="NicNodePolicy", health_check=None)
FEATURE = descriptors.Feature(
    package=__name__,
    operators=(NETWORK, SRIOV),
    components=(SRIOV_CONFIG, NIC_POLICY, FABRICS),
    custom_resources=(CLUSTER_POLICY, NODE_POLICY),
    workload_types=(),
    prerequisites=prerequisites,
    amendments={},
    parts=("rules", "impacts", "drift", "importing"),
)
