"""RDMA fabrics, through the Network Operator and the SR-IOV operator."""

from gpufleet.extension.descriptors import Feature, Operator
from gpufleet.spec import types


def _modes(spec: types.Spec) -> set[str]:
    used = {name for pool in spec.pools.values() for name in pool.fabrics}
    return {f.mode for name, f in spec.fabrics.items() if name in used and f.mode != "existing"}


def _needs_network_operator(spec: types.Spec) -> bool:
    # OpenShift brings Multus, IPAM and its own SR-IOV operator.
    is_served = spec.platform == "openshift" and spec.nic_driver.preinstalled
    return bool(_modes(spec) - {"sriov"} if is_served else _modes(spec))


NETWORK = Operator(
    key="network",
    title="Network Operator",
    names=("network-operator", "nvidia-network-operator"),
    needed=_needs_network_operator,
)
SRIOV = Operator(
    key="sriov",
    title="SR-IOV operator",
    names=("sriov-network-operator",),
    needed=lambda spec: "sriov" in _modes(spec),
)
FEATURE = Feature(
    package=__name__,
    operators=(NETWORK, SRIOV),
    workload_types=(),
    parts=("rules", "impacts", "drift", "importing"),
)
