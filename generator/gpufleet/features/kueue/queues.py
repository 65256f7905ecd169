"""A ClusterQueue for each tenant, in one cohort that holds what nobody is guaranteed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from gpufleet.features.kueue import names
from gpufleet.features.kueue.flavors import flavors, queued_pools
from gpufleet.features.nvlink.build import CLIQUE
from gpufleet.kube.objects import Object, binding, containers, dig_map, make, present
from gpufleet.kube.selectors import HOSTNAME
from gpufleet.model.cluster import Cluster, Pool, Tenant, Workload
from gpufleet.model.pools import is_gpu_resource
from gpufleet.model.queues import PoolResource
from gpufleet.spec import types

COMPONENT = "queues"
# A job that asks for anything that its queue does not list waits for ever. So the queue lists
# what it does not ration too, with a quota that nothing reaches.
_COUNT, _BYTES = "1M", "1Pi"
_OF_EVERY_NODE = ("cpu", "memory", "ephemeral-storage", "hugepages-1Gi", "hugepages-2Mi")
# Work that is submitted by hand has 0. Every service outranks every job, so none evicts it.
_JOB_PRIORITIES = {"low": -100, "normal": 0, "high": 100}
_SERVICE = 1000


def priority_class(workload: Workload) -> str:
    sort = "service" if isinstance(workload.spec, types.Served) else "job"
    return f"gpufleet-{sort}-{workload.spec.priority}"


def queued_tenants(cluster: Cluster) -> list[Tenant]:
    return [tenant for tenant in cluster.tenants.values() if tenant.spec.is_queued]


def queue_objects(cluster: Cluster) -> list[Object]:
    if not cluster.configures("kueue"):
        return []
    objects = []
    if any(pool.spec.nvlink_nodes for pool in queued_pools(cluster)):
        levels = [{"nodeLabel": CLIQUE}, {"nodeLabel": HOSTNAME}]
        objects.append(make(names.API, "Topology", names.TOPOLOGY, spec={"levels": levels}))
    objects += [*flavors(cluster), *_priority_classes(), _cohort(cluster)]
    own: dict[str, list[Workload]] = {}
    for workload in cluster.workloads.values():
        own.setdefault(workload.namespace, []).append(workload)
    for tenant in queued_tenants(cluster):
        objects += _tenant_objects(cluster, tenant, own.get(tenant.name, []))
    return objects


def _priority_classes() -> Iterator[Object]:
    for sort, start in (("job", 0), ("service", _SERVICE)):
        for name, value in _JOB_PRIORITIES.items():
            yield make(
                names.API, "WorkloadPriorityClass", f"gpufleet-{sort}-{name}", value=start + value
            )


def spare(cluster: Cluster) -> Counter[PoolResource]:
    """What the nodes in service have beyond the guarantees, and beyond work that has no queue."""
    left = Counter[PoolResource]()
    for pool in queued_pools(cluster):
        left.update(
            {
                (pool.name, r): n * pool.in_service
                for r, n in pool.advertised.items()
                if is_gpu_resource(r)
            }
        )
    for tenant in cluster.tenants.values():
        left.subtract({key: share.guaranteed for key, share in tenant.shares.items()})
    for workload in cluster.workloads.values():
        if not (cluster.is_queued(workload) or workload.spec.is_transient):
            resource = workload.offer.resource
            left[workload.pool.name, resource] -= workload.most_pods * workload.requests[resource]
    return +left


def _group(quotas: dict[str, dict[str, dict[str, str]]]) -> dict[str, Any]:
    """From each flavor's quotas, by resource. Every flavor must list them all, in one order."""
    covered = list(dict.fromkeys(resource for own in quotas.values() for resource in own))
    listed = [
        {
            "name": flavor,
            "resources": [{"name": r, **own.get(r, {"nominalQuota": "0"})} for r in covered],
        }
        for flavor, own in quotas.items()
    ]
    return {"coveredResources": covered, "flavors": listed}


def _cohort(cluster: Cluster) -> Object:
    quotas: dict[str, dict[str, dict[str, str]]] = {}
    for (pool, resource), number in spare(cluster).items():
        quotas.setdefault(names.flavor_name(cluster.pools[pool]), {})[resource] = {
            "nominalQuota": str(number)
        }
    return make(
        names.API,
        "Cohort",
        names.COHORT,
        # Under server-side apply, a `spec` that loses its last field is refused as null.
        spec={"resourceGroups": [_group(quotas)] if quotas else []},
    )


def _unrationed(resources: Iterable[str]) -> dict[str, dict[str, str]]:
    return {r: {"nominalQuota": _COUNT if r == "cpu" or "/" in r else _BYTES} for r in resources}


def _of_pool(cluster: Cluster, tenant: Tenant, pool: Pool) -> dict[str, dict[str, str]]:
    quotas = {}
    for offer in pool.offers:
        guaranteed, borrow = tenant.shares[pool.name, offer.resource]
        limit = None if borrow is None else str(borrow)
        quotas[offer.resource] = present({"nominalQuota": str(guaranteed), "borrowingLimit": limit})
    return quotas | _unrationed(r for r in pool.advertised if not is_gpu_resource(r))


def _resource_groups(
    cluster: Cluster, tenant: Tenant, workloads: list[Workload]
) -> list[dict[str, Any]]:
    pools = [cluster.pools[name] for name in tenant.pools]
    by_pool = {names.flavor_name(pool): _of_pool(cluster, tenant, pool) for pool in pools}
    asked = [r for fabric in cluster.fabrics.values() for r in fabric.spec.resources]
    for container in (c for each in workloads for c in containers({"spec": each.spec.pod})):
        asked += [
            r for part in ("requests", "limits") for r in dig_map(container, "resources", part)
        ]
    of_pools = {resource for own in by_pool.values() for resource in own}
    has_racks = any(pool.spec.nvlink_nodes for pool in pools)
    others = (r for r in asked if r not in of_pools and not is_gpu_resource(r))
    general = _unrationed([*_OF_EVERY_NODE, *others, *[names.CHANNEL] * has_racks])
    if has_racks:
        # A pod that is placed by topology takes all from one flavor. The plain one comes first,
        # for pods without GPUs (pkg/scheduler/flavorassigner/tas_flavorassigner.go).
        return [
            _group(
                {names.ANY_NODE: general} | {name: general | own for name, own in by_pool.items()}
            )
        ]
    return [_group(each) for each in ({names.ANY_NODE: general}, by_pool) if each]


def _tenant_objects(
    cluster: Cluster, tenant: Tenant, workloads: list[Workload]
) -> Iterator[Object]:
    spec = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.name}},
        "cohortName": names.COHORT,
        # By default nothing is ever evicted, and lent GPUs come back only when their job ends.
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        "resourceGroups": _resource_groups(cluster, tenant, workloads),
    }
    yield make(names.API, "ClusterQueue", tenant.name, spec=spec)
    yield make(
        names.API, "LocalQueue", names.LOCAL_QUEUE, tenant.name, spec={"clusterQueue": tenant.name}
    )
    if tenant.subjects:
        # The role `edit` cannot create MPIJobs.
        yield binding("gpufleet-queue", tenant.name, "kueue-batch-user-role", tenant.subjects)
