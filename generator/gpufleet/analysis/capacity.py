"""What each pool will advertise and what will run, for tables and JSON."""

from collections import Counter
from typing import Any

from msgspec import Struct

from gpufleet.extension.rules import Outcome
from gpufleet.findings import count, listing
from gpufleet.kube.objects import put
from gpufleet.model.capacity import Placement, node_resources
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.free_capacity import NO_LIMIT
from gpufleet.model.queues import Queues
from gpufleet.platforms.rules.scheduling import why_waiting
from gpufleet.spec.ranges import fold


class Usage(Struct, frozen=True):
    """One resource of a pool. CPU is in millicores and memory in bytes."""

    resource: str
    per_node: int
    total: int
    used: int


def size_note(pool: Pool) -> str | None:
    """Why the figures are not those of the nodes that are there now."""
    if pool.spec.autoscale:
        return f"is autoscaled, and is shown at its maximum of {count(pool.node_count, 'node')}"
    if pool.maintenance:
        return f"is shown without {listing(fold(pool.maintenance))}, in maintenance"
    return None


class PoolCapacity:
    def __init__(self, cluster: Cluster, pool: Pool, used: dict[str, int]) -> None:
        self.name, self.gpu, self.nodes = pool.name, pool.gpu_id, pool.in_service
        self.maintenance, self.is_autoscaled = pool.maintenance, pool.spec.autoscale is not None
        self.note = size_note(pool)
        room = node_resources(cluster, pool)
        usage = {key: Usage(key, n, n * self.nodes, used.get(key, 0)) for key, n in room.items()}
        # What its nodes advertise, and then CPU and memory where the spec states them.
        self.advertised = [usage[key] for key in pool.advertised]
        self.stated = [usage[key] for key in ("cpu", "memory") if room[key] < NO_LIMIT]


class WorkloadCapacity:
    def __init__(self, placement: Placement) -> None:
        demand = placement.demand
        self.name = demand.name
        self.requested = demand.pods
        self.running = placement.running
        self.at_least, self.at_most = placement.at_least, placement.at_most
        self.requests = dict(demand.requests)
        self.figures, self.remark = demand.figures, demand.remark
        self.by_pool = placement.by_pool
        self.short_of, self.borrowed = placement.short_of, placement.borrowed
        # In words: why pods wait, and why `running` is not certain.
        self.reason = why_waiting(placement) if placement.short_of else None
        self.caveat = None if placement.certain else _caveat(placement)
        evicted = "the whole job" if demand.gang else "it" if self.borrowed == 1 else "they"
        self.loan = (
            f"{self.borrowed} on borrowed GPUs, so {evicted} may be evicted"
            if self.borrowed
            else None
        )


def _caveat(placement: Placement) -> str:
    cause = "where the scheduler puts earlier pods"
    if placement.admission.at_least < placement.admission.at_most:
        cause = "the order in which work reaches the queues"
    if unmodelled := placement.demand.unmodelled:
        cause = f"{unmodelled}, which is not modelled"
    return f"{placement.at_least} to {placement.at_most} may run, depending on {cause}"


class TenantShare(Struct, frozen=True):
    """What a queued tenant has of one resource of a pool."""

    tenant: str
    pool: str
    resource: str
    guaranteed: int
    # With all that it may borrow.
    most: int
    used: int

    @property
    def borrowed(self) -> int:
        return max(self.used - self.guaranteed, 0)


def tenant_shares(outcome: Outcome) -> list[TenantShare]:
    """Those that are guaranteed or in use."""
    queues, used = outcome.built.queues or Queues({}, {}), Counter[tuple[str | None, str, str]]()
    for each in outcome.capacity.placements:
        for resource, number in each.demand.requests.items():
            used[each.demand.queue, each.admission.pool, resource] += each.running * number
    return [
        TenantShare(tenant, *key, share.guaranteed, queues.most(tenant, key), used[tenant, *key])
        for tenant, shares in queues.shares.items()
        for key, share in shares.items()
        if share.guaranteed or used[tenant, *key]
    ]


class ClusterCapacity(Struct, frozen=True):
    pools: list[PoolCapacity]
    workloads: list[WorkloadCapacity]
    shares: list[TenantShare]


def summarize(outcome: Outcome) -> ClusterCapacity:
    cluster, capacity = outcome.cluster, outcome.capacity
    return ClusterCapacity(
        [PoolCapacity(cluster, pool, capacity.used[pool.name]) for pool in cluster.pools.values()],
        [WorkloadCapacity(placement) for placement in capacity.placements],
        tenant_shares(outcome),
    )


def as_json(capacity: ClusterCapacity) -> dict[str, Any]:
    pools = {
        pool.name: {
            "gpu": pool.gpu,
            "nodes": pool.nodes,
            "maintenance": pool.maintenance,
            "autoscaled": pool.is_autoscaled,
            "perNode": {usage.resource: usage.per_node for usage in pool.advertised},
            "total": {usage.resource: usage.total for usage in pool.advertised + pool.stated},
            "used": {usage.resource: usage.used for usage in pool.advertised + pool.stated},
        }
        for pool in capacity.pools
    }
    workloads = {
        workload.name: {
            "requested": workload.requested,
            "running": workload.running,
            "borrowed": workload.borrowed,
            "atLeast": workload.at_least,
            "atMost": workload.at_most,
            "perPod": workload.requests,
            "pools": workload.by_pool,
            "shortOf": workload.short_of,
            "reason": workload.reason,
            "caveat": workload.caveat,
            **workload.figures,
        }
        for workload in capacity.workloads
    }
    tenants: dict[str, Any] = {}
    for each in capacity.shares:
        figures = {key: getattr(each, key) for key in ("guaranteed", "most", "used", "borrowed")}
        put(tenants, (each.tenant, each.pool, each.resource), figures)
    return {"pools": pools, "workloads": workloads, "tenants": tenants}
