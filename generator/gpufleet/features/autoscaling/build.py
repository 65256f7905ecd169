"""Karpenter's NodePools, and the NodeOverlays that tell it what their nodes will advertise."""

from typing import Any

from gpufleet.kube.objects import Object, make, present
from gpufleet.kube.selectors import INSTANCE_TYPE, ZONE
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import GPU_RESOURCE, is_gpu_resource

NODE_POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
# Karpenter takes these only as requirements, or sets them itself.
_ITS_OWN = ("karpenter.sh/", "karpenter.k8s.aws/", INSTANCE_TYPE, ZONE)


def node_pools(cluster: Cluster) -> list[Object]:
    objects = []
    for pool in cluster.pools.values():
        if pool.node_class and pool.machine:
            objects.append(_node_pool(pool))
            objects += [_overlay(pool, capacity)] if (capacity := unforeseen(pool)) else []
    return objects


def node_labels(pool: Pool) -> dict[str, str]:
    """What an autoscaler must know of a node, and give it. No value holds a hash or a layout."""
    return pool.spec.selector | pool.labels


def unforeseen(pool: Pool) -> dict[str, int]:
    """The GPU resources of a node, where they are not the instance type's whole cards."""
    offered = {key: n for key, n in pool.advertised.items() if is_gpu_resource(key)}
    return {} if offered == {GPU_RESOURCE: pool.spec.gpus_per_node} else {GPU_RESOURCE: 0} | offered


def _requirements(wanted: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"key": key, "operator": "In", "values": [value]} for key, value in present(wanted).items()
    ]


def _node_pool(pool: Pool) -> Object:
    scale, machine = pool.spec.autoscale, pool.machine
    assert scale and machine
    labels = node_labels(pool)
    chosen = {key: labels.pop(key) for key in list(labels) if key.startswith(_ITS_OWN)}
    chosen.pop(NODE_POOL_LABEL, None)
    # A pool that may take spot instances prefers them.
    wanted = {INSTANCE_TYPE: pool.machine_id, CAPACITY_TYPE: "on-demand", ZONE: scale.zone} | chosen
    template = {
        "nodeClassRef": {
            "group": "karpenter.k8s.aws",
            "kind": "EC2NodeClass",
            "name": scale.node_class,
        },
        # The default ends a node after 30 days, and no budget or annotation holds that back.
        "expireAfter": "Never",
        # Never `startupTaints`: nothing here would remove them.
        "taints": [taint.fields() for taint in dict.fromkeys(pool.taints)],
        "requirements": _requirements(wanted),
    }
    spec = {
        # A limit on GPUs would count shares, and no MIG instance
        # (kubernetes-sigs/karpenter pkg/controllers/state/statenode.go).
        "limits": {"cpu": str(scale.max * (machine.vcpus or 0))},
        # The default moves running pods in order to save a node.
        "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "10m"},
        "template": {"metadata": {"labels": labels}, "spec": present(template)},
    }
    return make("karpenter.sh/v1", "NodePool", pool.name, spec=spec)


def _overlay(pool: Pool, capacity: dict[str, int]) -> Object:
    spec = {
        # Without this, it would apply to every NodePool.
        "requirements": _requirements({NODE_POOL_LABEL: pool.name}),
        "capacity": {key: str(number) for key, number in capacity.items()},
    }
    return make("karpenter.sh/v1alpha1", "NodeOverlay", pool.name, spec=spec)
