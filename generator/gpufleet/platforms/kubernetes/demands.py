"""What the built objects ask of the cluster."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension.built import Built
from gpufleet.extension.node_matching import NodeMatcher, is_one_per_node, unmodelled_constraint
from gpufleet.extension.pods import is_gang
from gpufleet.kube.objects import Object, dig, dig_map, pod_templates
from gpufleet.kube.quantities import amounts, pod_requests
from gpufleet.model.cluster import Cluster
from gpufleet.model.demand import Demand
from gpufleet.model.pools import is_gpu_resource


def demands(cluster: Cluster, built: Built) -> list[Demand]:
    """The GPU pods, in the order declared, with `manifests` last."""
    matcher = NodeMatcher(cluster)
    found = [each for obj in built.with_pods for each in _gpu_pods(cluster, matcher, built, obj)]
    declared = [("workloads", name) for name in cluster.spec.workloads]
    declared += [("manifests", name) for name in cluster.spec.manifests]
    order: dict[object, int] = {path: index for index, path in enumerate(declared)}
    return _with_unique_names(sorted(found, key=lambda demand: order.get(demand.path, len(order))))


def _gpu_pods(
    cluster: Cluster, matcher: NodeMatcher, built: Built, obj: Object
) -> Iterator[Demand]:
    for template, replicas in pod_templates(obj):
        requests = pod_requests(template)
        if not any(map(is_gpu_resource, requests)):
            continue
        origin = built.origin(obj)
        pools, pinned = matcher.pools_for(template), matcher.pinned(template)
        if replicas is None:
            replicas = sum(
                len(pinned.intersection(pool.nodes)) if pinned and pool.nodes else pool.in_service
                for pool in pools
            )
        own_name = () if origin.path[:1] == ("workloads",) else (obj["metadata"]["name"],)
        is_unnamed = pinned is not None and any(not pool.nodes for pool in pools)
        yield Demand(
            name="/".join(map(str, (*origin.path[1:2], *own_name))),
            path=origin.path,
            pods=replicas,
            requests=requests,
            pools=[pool.name for pool in pools],
            namespace=obj["metadata"].get("namespace"),
            gang=is_gang(cluster, built, obj),
            nodes=pinned,
            one_per_node=obj["kind"] == "DaemonSet" or is_one_per_node(template),
            unmodelled="a node's name" if is_unnamed else unmodelled_constraint(template),
            place=origin.place,
            obj=obj,
            template=template,
        )


def _with_unique_names(found: list[Demand]) -> list[Demand]:
    """One object can have several GPU roles, and two of different kinds can have one name."""
    seen: Counter[str] = Counter()
    for index, demand in enumerate(found):
        seen[demand.name] += 1
        if seen[demand.name] > 1:
            found[index] = replace(demand, name=f"{demand.name}#{seen[demand.name]}")
    return found


def quotas(built: Built) -> dict[str, dict[str, int]]:
    limits: dict[str, dict[str, int]] = {}
    for quota in built.objects("ResourceQuota"):
        if dig(quota, "spec", "scopeSelector") or dig(quota, "spec", "scopes"):
            continue
        known = limits.setdefault(quota["metadata"].get("namespace", ""), {})
        # Kubernetes counts an extended resource only under `requests.`.
        hard = {
            key.removeprefix("requests."): value
            for key, value in dig_map(quota, "spec", "hard").items()
            if key.startswith("requests.") or "/" not in key
        }
        for name, limit in amounts(hard).items():
            known[name] = min(limit, known.get(name, limit))
    return limits
