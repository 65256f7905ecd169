"""Pods that an autoscaler would launch no node for, since it cannot imagine one that fits."""

from collections.abc import Iterator
from typing import Any

from gpufleet.extension.inspection import blame
from gpufleet.extension.node_matching import NodeMatcher
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.autoscaling.build import NODE_POOL_LABEL, node_labels, unforeseen
from gpufleet.features.autoscaling.prerequisites import cloud_of
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, pod_templates
from gpufleet.kube.quantities import amount, amounts, pod_requests
from gpufleet.kube.selectors import HOSTNAME, of_pods
from gpufleet.model.cluster import EFA_RESOURCE, Cluster, Pool
from gpufleet.model.pools import GPU_RESOURCE, is_gpu_resource

# The domains of the labels that autoscalers derive from an instance type or a node group.
_WELL_KNOWN = (
    *("kubernetes.io", "karpenter.sh", "karpenter.k8s.aws", "amazonaws.com", "k8s.aws"),
    *("cloud.google.com", "gke.io", "kubernetes.azure.com"),
)
_STANDARD = ("cpu", "memory", "ephemeral-storage")

NEVER_LAUNCHED = error(
    "autoscaler-launches-nothing",
    reason="An autoscaler tests a pod against a node that it imagines, which has only the labels "
    "and resources that it was told of. Huge pages, and labels of NFD or GFD, come later.",
    fix="Take it out of the pod, or give it to the pool: a label in `labels`, a resource in a "
    "NodeOverlay.",
    source="kubernetes-sigs/karpenter pkg/scheduling/requirements.go",
)
UNREADY = warning(
    "autoscaler-misjudges-nodes",
    reason="The cluster-autoscaler takes a node that offers no nvidia.com/gpu for one that has not "
    "started. GKE's takes no hints, and counts only what the node pool's own settings give.",
    fix="Use `migStrategy: single`, and no `sharing.rename`. On EKS, Karpenter has no such limit.",
    source="kubernetes/autoscaler cluster-autoscaler/processors/customresources/gpu_processor.go",
)


def _is_well_known(key: str) -> bool:
    domain = f".{key.rpartition('/')[0]}"
    is_late = key == HOSTNAME or domain.endswith(".feature.node.kubernetes.io")
    return not is_late and domain.endswith(tuple(f".{each}" for each in _WELL_KNOWN))


def _huge_pages(resources: dict[str, Any]) -> dict[str, int]:
    return {k: amount(str(v)) or 0 for k, v in resources.items() if k.startswith("hugepages-")}


def _imagined(outcome: Outcome, pool: Pool) -> tuple[set[str], dict[str, int]]:
    """The label keys and resources of a new node, from the final objects where there are some."""
    own = [o for o in outcome.built.objects("NodePool") if o["metadata"]["name"] == pool.name]
    if not (pool.node_class and own):
        return set(node_labels(pool)), dict(pool.advertised)
    template = dig_map(own[0], "spec", "template")
    keys = {str(each.get("key")) for each in dig_maps(template, "spec", "requirements")}
    resources = {
        GPU_RESOURCE: pool.spec.gpus_per_node,
        EFA_RESOURCE: pool.machine.efa_devices if pool.machine else 0,
    }
    for overlay in outcome.built.objects("NodeOverlay"):
        if pool.name in (overlay_pools(overlay) or [pool.name]):
            capacity = dig_map(overlay, "spec", "capacity")
            resources |= amounts(capacity) | _huge_pages(capacity)
    return keys.union(dig_map(template, "metadata", "labels")), resources


def overlay_pools(overlay: Object) -> list[Any]:
    """The NodePools that it names. Empty if it applies to all."""
    tests = dig_maps(overlay, "spec", "requirements")
    named = [
        t.get("values")
        for t in tests
        if (t.get("key"), t.get("operator")) == (NODE_POOL_LABEL, "In")
    ]
    return named[0] if named and isinstance(named[0], list) else []


def _unknown(outcome: Outcome, template: dict[str, Any], pool: Pool) -> tuple[str, str] | None:
    """What the pod needs and the autoscaler does not know of, and that in words."""
    keys, resources = _imagined(outcome, pool)
    requests = pod_requests(template)
    for container in dig_maps(template, "spec", "containers"):
        requests |= _huge_pages(dig_map(container, "resources", "limits"))
    for name, number in requests.items():
        # One that the nodes lack too has a rule of its own.
        is_reported = is_gpu_resource(name) and name not in pool.advertised
        if number and name not in _STANDARD and not resources.get(name) and not is_reported:
            return name, f"asks for {name}"
    spec = dig_map(template, "spec")
    late = [
        [
            t.key
            for t in term
            if t.operator not in ("NotIn", "DoesNotExist")
            and t.key not in keys
            and not _is_well_known(t.key)
        ]
        for term in of_pods(spec, dig(spec, "affinity", "nodeAffinity"))
    ]
    return (late[0][0], f"selects the label {late[0][0]}") if all(late) else None


@checks_outcome(NEVER_LAUNCHED)
def autoscalers_foresee_what_pods_need(outcome: Outcome) -> Iterator[Problem]:
    if not any(pool.spec.autoscale for pool in outcome.cluster.pools.values()):
        return
    matcher = NodeMatcher(outcome.cluster)
    for obj in outcome.built.objects():
        for template, pods in pod_templates(obj):
            is_gpu_pod = pods is not None and any(map(is_gpu_resource, pod_requests(template)))
            pools = matcher.pools_for(template) if is_gpu_pod else []
            found = [pool.spec.autoscale and _unknown(outcome, template, pool) for pool in pools]
            if found and all(found) and (first := found[0]):
                lacks = f"which the autoscaler of pool {pools[0].name} does not know of"
                yield blame(outcome, obj, first[0], f"{describe(obj)} {first[1]}, {lacks}")


@checks_model(UNREADY)
def node_groups_offer_what_is_expected(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        if not pool.spec.autoscale or pool.node_class or not unforeseen(pool):
            continue
        path = (*pool.path, "mig" if pool.has_mig else "sharing")
        if GPU_RESOURCE not in pool.advertised:
            yield Problem(
                path, f"the nodes of pool {pool.name} offer no {GPU_RESOURCE}, and so seem unready"
            )
        elif cloud_of(cluster, pool) == "gcp" and not cluster.has_googles_plugin:
            message = (
                f"GKE's autoscaler counts whole GPUs in pool {pool.name}, and launches too "
                "many nodes"
            )
            yield Problem(
                path, message, "Use Google's own plugin, with `operators.gpu.manage: none`."
            )
