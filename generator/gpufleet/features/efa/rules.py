"""Pools and pods on EFA."""

from collections.abc import Iterator
from typing import Any

from gpufleet.catalog.distributions import NODE_IMAGES
from gpufleet.extension.inspection import is_on
from gpufleet.extension.object_checks import (
    Flaw,
    checks_containers,
    checks_edited,
    checks_values,
    unreached_pool,
)
from gpufleet.extension.rules import Outcome, Problem, checks_model, error, warning
from gpufleet.features.efa.install import efa_pools
from gpufleet.kube.containers import Container
from gpufleet.kube.objects import Object, dig, pod_templates
from gpufleet.kube.quantities import pod_requests
from gpufleet.memo import remembered
from gpufleet.model.cluster import EFA_RESOURCE, Cluster

_GUIDE = "awsdocs/amazon-eks-user-guide ml/device-management-efa.adoc"
# By variable and value, in lower case.
_HARMFUL = {
    ("NCCL_NET", "ib"): "which fails where there is no InfiniBand",
    ("NCCL_NET_PLUGIN", "none"): "which unloads the plugin that reaches EFA",
    ("FI_EFA_USE_DEVICE_RDMA", "1"): "which is needless, and aborts where EFA has no RDMA read",
    ("FI_EFA_USE_HUGE_PAGE", "1"): "which aborts beside the plugin's own fork setting",
}

WRONG_SETTING = error(
    "setting-breaks-efa",
    reason="NCCL reaches EFA through a plugin that chooses its own settings. These, from recipes "
    "for InfiniBand or older EFA, stop the job. GPUDirect Storage hands pods every EFA device.",
    fix="Remove it.",
    source="aws/aws-ofi-nccl doc/efa-env-var.md; ofiwg/libfabric prov/efa/src",
)
ACROSS_ZONES = error(
    "efa-across-zones",
    reason="EFA cannot cross an availability zone, and Karpenter may launch one job's workers in "
    "two.",
    fix="Add `zone` to `autoscale`.",
    source="Amazon EC2 User Guide, Elastic Fabric Adapter",
)
NOT_PAIRED = warning(
    "efa-may-be-missing",
    reason="Karpenter attaches EFA only to a node that it launches for a pod that asks for it. And "
    "only Amazon Linux 2023 gives a pod the devices that lie beside its GPUs.",
    fix="Give each pod of the pool all of a node's GPUs, and the fabric.",
    source=f"{_GUIDE}; aws/karpenter-provider-aws pkg/providers/amifamily/resolver.go",
)


@remembered
def _uses_efa(obj: Object) -> bool:
    """A launcher sets the variables of its workers' ranks."""
    return any(EFA_RESOURCE in pod_requests(template) for template, _ in pod_templates(obj))


@checks_containers(WRONG_SETTING)
def variables_leave_the_plugin_alone(outcome: Outcome, container: Container) -> Iterator[Flaw]:
    for (name, value), effect in _HARMFUL.items():
        given = container.variables.get(name)
        if given and given.lower() == value and _uses_efa(container.obj):
            yield name, f"sets {name}={given}, {effect}"


@checks_edited(WRONG_SETTING, "ClusterPolicy")
def storage_leaves_the_devices_alone(outcome: Outcome, obj: Object) -> Iterator[Flaw]:
    if efa_pools(outcome.cluster) and is_on(obj, "spec", "gds", "enabled"):
        yield "gds", "turns on GPUDirect Storage, which does not go with EFA"


@checks_values("efa")
def the_plugin_reaches_the_pools(
    cluster: Cluster, values: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    pools = efa_pools(cluster)
    if name := unreached_pool(pools, values.get("tolerations"), "CriticalAddonsOnly"):
        yield "tolerations", f"keeps EFA's device plugin from tainted pool {name}"
    types = dig(values, "supportedInstanceLabels", "values")
    for pool in pools if isinstance(types, list) else ():
        if pool.machine_id not in types:
            yield "supportedInstanceLabels.values", f"leaves out {pool.machine_id}"


@checks_model(ACROSS_ZONES)
def pools_keep_to_one_zone(cluster: Cluster) -> Iterator[Problem]:
    attached = {w.pool.name for w in cluster.workloads.values() if w.fabric and w.fabric.is_efa}
    for pool in cluster.pools.values():
        scale, is_on_efa = (
            pool.spec.autoscale,
            EFA_RESOURCE in pool.advertised or pool.name in attached,
        )
        if is_on_efa and scale and scale.node_class and not scale.zone and scale.max > 1:
            yield Problem(
                (*pool.path, "autoscale"), f"pool {pool.name} uses EFA, and names no zone"
            )


@checks_model(NOT_PAIRED)
def pods_get_their_devices(cluster: Cluster) -> Iterator[Problem]:
    users = {w.pool.name for w in cluster.workloads.values() if EFA_RESOURCE in w.requests}
    for workload in cluster.workloads.values():
        pool, asked = workload.pool, workload.requests.get(EFA_RESOURCE, 0)
        pairs = pool.image is NODE_IMAGES["al2023"]
        if not asked and pool.name in users and pool.node_class:
            message = (
                f"a node that Karpenter launches for {workload.name} has no EFA for later pods"
            )
            fix = (
                "List the interfaces in the EC2NodeClass's `networkInterfaces`, and `ignore` this."
            )
            yield Problem(workload.path, message, fix, about=pool.path)
        elif 0 < asked < pool.advertised.get(EFA_RESOURCE, 0) and not pairs:
            message = (
                f"{workload.name} takes a part of a node, and may get EFA devices far from its GPUs"
            )
            yield Problem((*workload.path, "gpus"), message, "Take all of a node's GPUs.")
