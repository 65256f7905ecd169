"""What the built objects ask of the cluster. Read after patches, so that it is what will run."""

from __future__ import annotations

from collections import Counter
from typing import Any

from gpufleet.model.capacity import Demand
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.pools import MIG_STATE_LABEL, POOL_LABEL, is_gpu_resource
from gpufleet.spec.quantities import amount
from gpufleet.targets.built import Built, Object
from gpufleet.targets.kubernetes.objects import dig, dig_map, dig_maps, pod_templates


def demands(cluster: Cluster, built: Built) -> list[Demand]:
    """The GPU pods, in the order declared, with `manifests` last."""
    found = []
    for obj in built.objects():
        path = built.origin(obj).path
        for template, replicas in pod_templates(obj):
            requests = pod_requests(template)
            if not any(map(is_gpu_resource, requests)):
                continue
            pools = [pool for pool in cluster.pools.values() if may_run_on(cluster, template, pool)]
            name = str(path[1]) if path[:1] == ("workloads",) else _carried_name(obj, path)
            found.append(
                Demand(
                    name=name,
                    path=path,
                    pods=sum(pool.node_count for pool in pools) if replicas is None else replicas,
                    requests=requests,
                    pools=[pool.name for pool in pools],
                    namespace=obj["metadata"].get("namespace"),
                    gang=obj["kind"] == "MPIJob",
                )
            )
    return sorted(found, key=lambda demand: demand.path[:1] != ("workloads",))


def _carried_name(obj: Object, path: tuple[object, ...]) -> str:
    return "/".join(map(str, (*path[1:2], obj["metadata"]["name"])))


def quotas(built: Built) -> dict[str, dict[str, int]]:
    limits: dict[str, dict[str, int]] = {}
    for quota in built.objects("ResourceQuota"):
        if dig(quota, "spec", "scopeSelector") or dig(quota, "spec", "scopes"):
            continue
        known = limits.setdefault(quota["metadata"].get("namespace", ""), {})
        hard = dig_map(quota, "spec", "hard")
        for name, limit in _amounts(
            {k.removeprefix("requests."): v for k, v in hard.items()}
        ).items():
            known[name] = min(limit, known.get(name, limit))
    return limits


def _amounts(resources: dict[str, Any]) -> dict[str, int]:
    parsed = {
        name: amount(str(value), 1000 if name == "cpu" else 1)
        for name, value in resources.items()
        if "/" in name or name in ("cpu", "memory")
    }
    return {name: n for name, n in parsed.items() if n is not None}


def pod_requests(template: dict[str, Any]) -> dict[str, int]:
    """As the scheduler counts: containers add up, and init containers run one at a time."""

    def wanted(container: dict[str, Any]) -> Counter[str]:
        resources = dig_map(container, "resources")
        return Counter(_amounts(dig_map(resources, "limits") | dig_map(resources, "requests")))

    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in dig_maps(template, "spec", "initContainers"):
        if container.get("restartPolicy") == "Always":
            sidecars += wanted(container)
        else:
            starting |= sidecars + wanted(container)
    running = sum(map(wanted, dig_maps(template, "spec", "containers")), sidecars)
    return dict(running | starting)


def node_labels(pool: Pool) -> dict[str, str]:
    """The labels that we know a pool's nodes to have, once they are set up."""
    state = {MIG_STATE_LABEL: "success"} if pool.gpu.mig_capable else {}
    return pool.spec.selector | pool.labels | state


def may_run_on(cluster: Cluster, template: dict[str, Any], pool: Pool) -> bool:
    """A label that the spec says nothing about is taken to match."""
    spec = dig_map(template, "spec")
    labels = node_labels(pool)
    known = {POOL_LABEL, *(key for other in cluster.pools.values() for key in node_labels(other))}

    def holds(key: str, operator: object, values: object) -> bool:
        if key == "kubernetes.io/hostname" and pool.nodes and operator == "In":
            return isinstance(values, list) and any(name in values for name in pool.nodes)
        is_in = isinstance(values, list) and key in labels and labels[key] in values
        results = {"In": is_in, "NotIn": not is_in, "Exists": key in labels}
        results["DoesNotExist"] = key not in labels
        return key not in known or results.get(str(operator), True)

    required = "requiredDuringSchedulingIgnoredDuringExecution"
    terms = dig_maps(spec, "affinity", "nodeAffinity", required, "nodeSelectorTerms") or [{}]
    tolerations = dig_maps(spec, "tolerations")
    return (
        all(holds(key, "In", [value]) for key, value in dig_map(spec, "nodeSelector").items())
        and any(
            all(
                holds(str(test.get("key")), test.get("operator"), test.get("values"))
                for test in dig_maps(term, "matchExpressions")
            )
            for term in terms
        )
        and all(
            taint["effect"] == "PreferNoSchedule" or any(_tolerates(t, taint) for t in tolerations)
            for taint in pool.tolerations
        )
    )


def _tolerates(toleration: dict[str, Any], taint: dict[str, str]) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    same_value = bool(toleration.get("value", "") == taint.get("value", ""))
    return same_value and toleration.get("key") == taint["key"]
