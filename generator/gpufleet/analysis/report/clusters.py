"""A compiled cluster as the page shows it. Views are small, as workers send them back."""

from fractions import Fraction

from msgspec import Struct

from gpufleet.analysis.capacity import TenantShare, WorkloadCapacity, tenant_shares
from gpufleet.analysis.report.pools import PoolView, Usage
from gpufleet.extension.rules import Outcome
from gpufleet.model.capacity import Placement
from gpufleet.model.cluster import Cluster, Tenant
from gpufleet.model.pools import is_gpu_resource
from gpufleet.pipeline import Compiled
from gpufleet.spec.ranges import fold_by_amount

_ENGINES = {"argocd": "Argo CD", "flux": "Flux"}


class WorkloadView(WorkloadCapacity):
    def __init__(self, cluster: Cluster, placement: Placement) -> None:
        super().__init__(placement)
        demand = placement.demand
        declared = demand.path[:1] == ("workloads",)
        workload = cluster.workloads.get(demand.name) if declared else None
        self.kind = workload.spec.type if workload else "manifest"
        # Its namespace, or under Slurm its tenant.
        self.owner = demand.namespace or (workload.spec.tenant if workload else None)
        self.pools = demand.pools
        self.remarks = list(filter(None, (self.reason, self.loan, self.caveat, self.remark)))

    @property
    def amounts(self) -> list[tuple[int, str]]:
        """What one pod or job asks for, as amounts and range lists of resources."""
        asked = [(key, n) for key, n in self.requests.items() if key not in ("cpu", "memory")]
        ranked = [(key, (not is_gpu_resource(key), n)) for key, n in asked]
        return [(n, term) for (_, n), term in fold_by_amount(sorted(ranked, key=lambda r: r[1]))]


class TenantView:
    def __init__(self, outcome: Outcome, tenant: Tenant, shares: list[TenantShare]) -> None:
        spec = tenant.spec
        self.shares = [share for share in shares if share.tenant == tenant.name]
        self.name, self.pools = tenant.name, tenant.pools
        self.users, self.groups = spec.users, spec.groups
        self.devices = ",".join(spec.devices) if isinstance(spec.devices, list) else spec.devices
        own = [p for p in outcome.capacity.placements if p.demand.namespace == tenant.name]
        quota = [
            _quota_usage(resource, limit, own)
            for resource, limit in outcome.built.quotas.get(tenant.name, {}).items()
            if limit and is_gpu_resource(resource)
        ]
        self.quota = quota if tenant.quota is not None else None


def _quota_usage(resource: str, limit: int, placements: list[Placement]) -> Usage:
    """A pod that waits for a node counts against its quota too."""
    each = [(placement, placement.demand.requests.get(resource, 0)) for placement in placements]
    charged = sum(placement.charged * n for placement, n in each)
    running = sum(placement.running * n for placement, n in each)
    return Usage(resource, charged, limit, waiting=charged - running)


class ClusterView(Struct, frozen=True):
    """A cluster that could not be built has a name and a file, and nothing else."""

    name: str
    file: str
    platform: str | None = None
    title: str | None = None
    facts: list[str] = []
    pools: list[PoolView] = []
    workloads: list[WorkloadView] = []
    tenants: list[TenantView] = []

    @property
    def nodes(self) -> int:
        return sum(pool.node_count for pool in self.pools)

    @property
    def gpus(self) -> int:
        return sum(pool.modes.total() for pool in self.pools)

    @property
    def taken(self) -> Fraction:
        """How many of its GPUs are taken."""
        return sum((pool.taken for pool in self.pools), Fraction())


def cluster_view(compiled: Compiled) -> ClusterView:
    if not (outcome := compiled.outcome):
        return ClusterView(compiled.name, compiled.file)
    cluster, capacity = outcome.cluster, outcome.capacity
    spec, shares = cluster.spec, tenant_shares(outcome)
    return ClusterView(
        name=compiled.name,
        file=compiled.file,
        platform=spec.platform,
        title=f"{cluster.platform_title} {spec.version or ''}".rstrip(),
        facts=_facts(cluster),
        pools=[PoolView(cluster, p, capacity.used[p.name]) for p in cluster.pools.values()],
        workloads=[WorkloadView(cluster, placement) for placement in capacity.placements],
        tenants=[TenantView(outcome, tenant, shares) for tenant in cluster.tenants.values()],
    )


def _facts(cluster: Cluster) -> list[str]:
    spec = cluster.spec
    facts = [
        spec.distribution != "generic" and spec.distribution,
        spec.stack and f"stack {spec.stack}",
        spec.gitops and _ENGINES[spec.gitops.engine],
        spec.airgap and "air-gapped",
        spec.secure_boot and "Secure Boot",
        spec.cyclecloud and "CycleCloud",
    ]
    return [fact for fact in facts if isinstance(fact, str)]
