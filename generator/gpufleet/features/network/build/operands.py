"""The images that a NicClusterPolicy or a NicNodePolicy names."""

import re

from gpufleet.extension import operands
from gpufleet.extension.built import Built
from gpufleet.kube.objects import Object, dig_map
from gpufleet.model.cluster import Cluster, Pool

NIC_POLICY_KINDS = ("NicClusterPolicy", "NicNodePolicy")


def of_policy(cluster: Cluster, built: Built, policy: Object) -> operands.Operands:
    spec, every = dig_map(policy, "spec"), list(cluster.pools.values())
    selected = [pool for pool in every if operands.selects(policy, pool)]
    # All of them, where the spec cannot tell.
    pools = (cluster.fabric_pools if policy["kind"] == "NicClusterPolicy" else selected) or every
    found = []
    for path, fields in operands.image_sections(spec):
        tag = operands.DriverTag(_suffix, bool(fields.get("forcePrecompiled")), pools)
        found.append(operands.Operand(fields, True, tag if path == ("ofedDriver",) else None))
    # Mellanox/network-operator api/v1alpha1/nicclusterpolicy_types.go, ApplyGlobalConfig
    return operands.Operands(found, dig_map(spec, "global"))


def _suffix(cluster: Cluster, pool: Pool) -> str:
    """Mellanox/network-operator pkg/state/state_ofed.go, getMofedDriverImageName."""
    node_os = operands.os_of(cluster, pool)
    if re.fullmatch(r"(rhel|rocky|ol|sles)[0-9]+", node_os):
        key = f"pools.{pool.name}.nodeOS" if pool.spec.node_os else "nodeOS"
        fix = f"Add it to `{key}`, as in {node_os}.6"
        raise operands.UnknownTag(f"the minor version of the OS. {fix}")
    return f"{node_os}-{pool.gpu.arch}"
