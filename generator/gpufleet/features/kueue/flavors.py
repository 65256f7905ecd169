"""A ResourceFlavor for each pool, such that no pool's pods fit another pool's flavor.

Kueue compares a pod's selector only on the keys that a flavor has. A pod that fits the wrong one
gets both selectors, and never finds a node (kubernetes-sigs/kueue pkg/scheduler/flavorassigner/).
"""

from typing import Any

from gpufleet.extension.pods import require_of_nodes
from gpufleet.features.kueue import names
from gpufleet.kube.objects import Object, dig_maps, make, present, put
from gpufleet.kube.taints import Taint
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import POOL_LABEL


def queued_pools(cluster: Cluster) -> list[Pool]:
    """Those that some queued tenant may use."""
    used = {name for tenant in cluster.tenants.values() for name, _ in tenant.shares}
    return [pool for pool in cluster.pools.values() if pool.name in used]


def node_labels(pool: Pool) -> dict[str, str]:
    return pool.selector | ({POOL_LABEL: pool.name} if POOL_LABEL in pool.labels else {})


def ambiguous_pools(cluster: Cluster) -> list[Pool]:
    """Those that go by the site's own labels, which some other pool's pods say nothing of."""
    pools = queued_pools(cluster)

    def may_attract(pool: Pool, other: Pool) -> bool:
        theirs = node_labels(other)
        return other is not pool and all(theirs.get(k, v) == v for k, v in pool.selector.items())

    unlabelled = (pool for pool in pools if POOL_LABEL not in node_labels(pool))
    return [pool for pool in unlabelled if any(may_attract(pool, other) for other in pools)]


def virtual_taint(pool: Pool) -> Taint:
    """It keeps other pods from a flavor, and is on no node."""
    return Taint(POOL_LABEL, pool.name, "NoSchedule")


def flavors(cluster: Cluster) -> list[Object]:
    ambiguous = {pool.name for pool in ambiguous_pools(cluster)}
    objects = [make(names.API, "ResourceFlavor", names.ANY_NODE)]
    for pool in queued_pools(cluster):
        spec: dict[str, Any] = {
            "nodeLabels": node_labels(pool),
            "nodeTaints": [virtual_taint(pool).fields()] if pool.name in ambiguous else None,
        }
        if pool.spec.nvlink_nodes:
            # Its tolerations could never be edited, so it has none.
            spec["topologyName"] = names.TOPOLOGY
        else:
            spec["tolerations"] = [taint.toleration() for taint in dict.fromkeys(pool.taints)]
        objects.append(
            make(names.API, "ResourceFlavor", names.flavor_name(pool), spec=present(spec))
        )
    return objects


def fit_only_its_flavor(pool: Pool, spec: dict[str, Any]) -> None:
    """Git then also has all that Kueue would add, so that no later apply is refused."""
    for key, value in node_labels(pool).items():
        if key not in pool.selector:
            put(spec, ("nodeSelector", key), value)
    if POOL_LABEL not in node_labels(pool):
        require_of_nodes(spec, {"key": POOL_LABEL, "operator": "DoesNotExist"})
        spec["tolerations"] = [*dig_maps(spec, "tolerations"), virtual_taint(pool).toleration()]
