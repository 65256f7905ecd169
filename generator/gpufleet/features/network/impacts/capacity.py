"""The VFs that a node advertises, as its SR-IOV policies give them."""

from collections import Counter

from gpufleet.extension.planning.comparison import Comparison
from gpufleet.extension.planning.nodes import NodeGroup
from gpufleet.extension.planning.state import Identity
from gpufleet.features.network.impacts import sriov
from gpufleet.kube.objects import dig, identity
from gpufleet.model.operators import vf_prefix
from gpufleet.model.pools import is_gpu_resource


def advertised(
    c: Comparison, group: NodeGroup, side: int, resources: dict[str, int]
) -> dict[str, int]:
    state, view = c.sides(group)[side]
    cluster = state.cluster or c.after.cluster
    if not (cluster and cluster.is_kube and state.of("SriovNetworkNodePolicy")):
        return resources
    prefix = f"{vf_prefix(cluster.spec)}/"
    resources = {k: n for k, n in resources.items() if is_gpu_resource(k) or prefix not in k}
    was_on, is_on = (dig(each, "sriovNetworkOperator", "enabled") for each in sriov.chart_values(c))
    if side and was_on is True and is_on is False:
        return resources
    vfs = _vfs(sriov.claims(state, view), c.left if side else frozenset())
    return resources | {f"{prefix}{name}": number for name, number in vfs.items()}


def _vfs(ports: dict[str, list[sriov.PortRequest]], left: frozenset[Identity]) -> Counter[str]:
    """A policy that stays behind may name the port of its successor in another way."""
    in_git, stale = Counter[str](), Counter[str]()
    for claims in ports.values():
        stale_first = sorted(claims, key=lambda claim: identity(claim.policy) not in left)
        for claim in {x.settings.get("resourceName"): x for x in stale_first}.values():
            total = stale if identity(claim.policy) in left else in_git
            total[str(claim.settings.get("resourceName"))] += len(claim.vfs)
    return Counter({**stale, **in_git})
