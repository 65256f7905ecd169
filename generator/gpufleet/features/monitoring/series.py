"""Recording rules: what the spec says of the nodes, and how busy each GPU is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gpufleet.kube.objects import present
from gpufleet.model.cluster import WHOLE, Cluster, Pool

# 1 for each node, with its `pool`, and whether its GPUs are `shared`.
POOL = "gpufleet:node:pool"
MAINTENANCE = "gpufleet:node:maintenance"
# By `node` and `resource`.
EXPECTED = "gpufleet:node:expected"
# For pools that do not name their nodes, and do not scale.
POOL_SIZE = "gpufleet:pool:size"
# From 0 to 1, for each GPU or MIG instance.
ACTIVE = "gpufleet:gpu:active"
# The same for those that one pod holds, with its namespace as `tenant`.
HELD = "gpufleet:gpu:held"
# A node in two pools would otherwise fail every join.
ONE_POOL = f"topk by (node) (1, {POOL})"

Rule = dict[str, Any]


def sanitised(name: str) -> str:
    """As kube-state-metrics spells resources (kubernetes/kube-state-metrics internal/store/)."""
    return re.sub("[^a-zA-Z0-9]", "_", name)


def label_name(key: str) -> str:
    return "label_" + re.sub("([a-z0-9])([A-Z])", r"\1_\2", sanitised(key)).lower()


def goes_by_labels(pool: Pool) -> bool:
    return not (pool.nodes or pool.spec.node_pattern)


def _record(name: str, expression: str, **labels: str) -> Rule:
    return present({"record": name, "expr": expression, "labels": labels})


def pool_rules(pool: Pool) -> Iterator[Rule]:
    own = {"pool": pool.name, "shared": str(any(o.sharing for o in pool.offers)).lower()}
    # A node that is gone has no series of its own, so these come from the spec alone.
    yield from (_record(POOL, "vector(1)", node=node, **own) for node in pool.nodes)
    yield from (_record(MAINTENANCE, "vector(1)", node=node) for node in pool.maintenance)
    if goes_by_labels(pool):
        tests = ",".join(f'{label_name(key)}="{value}"' for key, value in pool.selector.items())
        yield _record(POOL, f"group by (node) (kube_node_labels{{{tests}}})", **own)
    elif not pool.nodes:
        pattern = json.dumps(pool.spec.node_pattern, ensure_ascii=False)
        yield _record(POOL, f"group by (node) (kube_node_info{{node=~{pattern}}})", **own)
    if not (pool.nodes or pool.spec.autoscale):
        yield _record(POOL_SIZE, f"vector({pool.in_service})", pool=pool.name)
    nodes = f'group by (node) ({POOL}{{pool="{pool.name}"}})'
    for resource, number in pool.advertised.items():
        yield _record(EXPECTED, f"{number} * {nodes}", pool=pool.name, resource=sanitised(resource))


def gpu_rules(cluster: Cluster) -> Iterator[Rule]:
    each = "max by (node, UUID, gpu, GPU_I_ID, GPU_I_PROFILE, exported_namespace, exported_pod)"
    active = f"{each} (DCGM_FI_PROF_GR_ENGINE_ACTIVE)"
    if any(offer.key == WHOLE for pool in cluster.pools.values() for offer in pool.offers):
        # For cards without profiling. A MIG instance has only the first.
        active += f" or on (node, UUID) {each} (DCGM_FI_DEV_GPU_UTIL) / 100"
    yield _record(ACTIVE, active)
    # On a shared GPU the exporter names just one of the pods.
    held = f'{ACTIVE}{{exported_pod!=""}} and on (node) {POOL}{{shared="false"}}'
    yield _record(HELD, f'label_replace({held}, "tenant", "$1", "exported_namespace", "(.*)")')
