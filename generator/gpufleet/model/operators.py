"""Which operators a spec needs, where they run, and who installs them."""

from __future__ import annotations

from gpufleet.catalog.stacks import stacks
from gpufleet.model.cluster import Operator
from gpufleet.spec import types


def resolve_operators(spec: types.Spec) -> dict[str, Operator]:
    if spec.stack is None:
        return {}
    stack = stacks()[spec.stack]
    is_openshift = spec.platform == "openshift"
    used = {name for pool in spec.pools.values() for name in pool.fabrics}
    modes = {fabric.mode for name, fabric in spec.fabrics.items() if name in used} - {"existing"}
    # OpenShift brings Multus, IPAM and its own SR-IOV operator.
    only_sriov = is_openshift and modes == {"sriov"} and spec.nic_driver.preinstalled
    needed = {
        "nfd": True,
        "gpu": True,
        "network": bool(modes) and not only_sriov,
        "sriov": "sriov" in modes,
        "mpi": any(workload.type == "mpi" for workload in spec.workloads.values()),
    }
    operators: dict[str, Operator] = {}
    for key in (key for key, is_needed in needed.items() if is_needed):
        settings: types.Operator = getattr(spec.operators, key)
        installed = settings.manage == "all"
        if key == "mpi":
            namespace = stack.mpi.namespace
        elif is_openshift:
            namespace = stack.packages[key].namespace
        elif key == "sriov":
            namespace = operators["network"].namespace
            installed = installed and operators["network"].installed
        else:
            namespace = stack.charts[key].namespace
        configured = settings.manage != "none"
        operators[key] = Operator(key, settings.namespace or namespace, installed, configured)
    return operators


def vf_prefix(spec: types.Spec) -> str:
    """The prefix of SR-IOV resources: NVIDIA's chart changes it, and no other install does."""
    if spec.platform == "openshift":
        return "openshift.io"
    sriov, network = spec.operators.sriov, spec.operators.network
    is_standalone = sriov.manage != "all" and network.manage == "all"
    return sriov.resource_prefix or ("openshift.io" if is_standalone else "nvidia.com")
