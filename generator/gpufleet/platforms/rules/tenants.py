"""What a tenant may use: pools, quota and privilege."""

from collections.abc import Iterator

from gpufleet.catalog.gpus import catalogue
from gpufleet.extension.inheritance import is_written_here
from gpufleet.extension.rules import SCHEDULED, Problem, checks_model, error
from gpufleet.findings import listing, suggest
from gpufleet.model.cluster import WHOLE, Cluster, Tenant, Workload
from gpufleet.model.tenants import quota_resources

_QUOTAS = "Kubernetes documentation, resource quotas for extended resources"

POOL_NOT_ALLOWED = error(
    "tenant-pool-not-allowed",
    reason="A tenant's `pools` lists the only pools that its workloads may use.",
    fix="Use one of the tenant's pools, or add this one to them.",
    source="gpufleet's spec format",
    consequences=("capacity",),
)
NOT_PRIVILEGED = error(
    "tenant-not-privileged",
    reason="MPI runs sshd as root and RDMA locks memory. Pod Security or the SCC refuses such "
    "pods in an ordinary tenant's namespace.",
    fix="Set `privileged: true` on the tenant, or remove `tenant` so that the workload gets a "
    "namespace of its own.",
    source="Kubernetes' Pod Security admission",
)
QUOTA_NOT_OFFERED = error(
    "quota-key-not-offered",
    reason="The key names nothing that the tenant's pools advertise, so it limits nothing, and "
    "the resource that was meant gets 0.",
    fix="Use `gpu`, or a MIG profile of one of the tenant's pools.",
    source=_QUOTAS,
    consequences=("capacity",),
)
QUOTA_TWICE = error(
    "quota-keys-collide",
    reason="A ResourceQuota has one limit for each resource name, and under the single strategy "
    "MIG instances are `nvidia.com/gpu` too.",
    fix="Keep one of the keys, or use `migStrategy: mixed`.",
    source=_QUOTAS,
)


def _tenants_workloads(cluster: Cluster) -> Iterator[tuple[Tenant, Workload]]:
    """Naming a tenant's namespace is no way around its limits."""
    for workload in cluster.workloads.values():
        if tenant := workload.tenant or cluster.tenants.get(workload.spec.namespace or ""):
            yield tenant, workload


@checks_model(POOL_NOT_ALLOWED, on=SCHEDULED)
def workloads_use_their_tenants_pools(cluster: Cluster) -> Iterator[Problem]:
    for tenant, workload in _tenants_workloads(cluster):
        allowed = tenant.spec.pools or []
        if workload.pool.name not in tenant.pools and set(allowed) <= cluster.pools.keys():
            message = (
                f"{workload.name} runs on pool {workload.pool.name}, "
                f"and tenant {tenant.name} may use {listing(allowed) or 'none'}"
            )
            yield Problem((*workload.path, "pool"), message)


@checks_model(NOT_PRIVILEGED)
def privileged_workloads_have_privileged_tenants(cluster: Cluster) -> Iterator[Problem]:
    for tenant, workload in _tenants_workloads(cluster):
        if workload.needs_privilege and not tenant.spec.privileged:
            need = workload.type.name.upper() if workload.type.capabilities else "RDMA"
            message = f"{workload.name} uses {need}, and tenant {tenant.name} is not privileged"
            yield Problem((*workload.path, "tenant"), message)


def _is_any_cards_profile(key: str) -> bool:
    return key == WHOLE or any(layout.profile(key) for layout in catalogue().mig_layouts.values())


@checks_model(QUOTA_NOT_OFFERED)
def quota_keys_are_offered(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values() if cluster.complete else ():
        pools = [cluster.pools[name] for name in tenant.pools]
        for key, limit in (tenant.spec.quota or {}).items():
            path = (*tenant.path, "quota", key)
            if not limit or quota_resources(key, pools):
                continue
            # A parent may give one quota to clusters with different cards.
            if is_written_here(cluster, path) or not _is_any_cards_profile(key):
                offered = dict.fromkeys(offer.key for pool in pools for offer in pool.offers)
                fix = suggest(key, offered) if offered else "Give the tenant a pool."
                yield Problem(path, f"no pool of tenant {tenant.name} offers {key}", fix)


@checks_model(QUOTA_TWICE)
def quota_keys_are_distinct(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        pools, quota = [cluster.pools[name] for name in tenant.pools], tenant.spec.quota or {}
        owners: dict[str, str] = {}
        for key, limit in quota.items():
            for resource in quota_resources(key, pools):
                if quota[owner := owners.setdefault(resource, key)] != limit:
                    message = f"the quota keys {owner} and {key} both mean {resource}"
                    yield Problem((*tenant.path, "quota", key), message)
