"""What each pool will advertise and what will run, as plain data for tables and JSON."""

from dataclasses import dataclass
from typing import Any

from gpufleet.extension.rules import Outcome
from gpufleet.model.capacity import Placement, node_resources
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.free_capacity import NO_LIMIT
from gpufleet.platforms.rules.scheduling import why_waiting


@dataclass(frozen=True)
class Usage:
    """One resource of a pool. CPU is in millicores and memory in bytes."""

    resource: str
    per_node: int
    total: int
    used: int


@dataclass(frozen=True)
class PoolCapacity:
    name: str
    gpu: str
    nodes: int
    # What its nodes advertise, and then CPU and memory where the spec states them.
    advertised: list[Usage]
    stated: list[Usage]


@dataclass(frozen=True)
class WorkloadCapacity:
    name: str
    requested: int
    running: int
    at_least: int
    at_most: int
    requests: dict[str, int]
    by_pool: dict[str, int]
    short_of: str | None
    # In words: why pods wait, and why `running` is not certain.
    reason: str | None
    caveat: str | None


@dataclass(frozen=True)
class ClusterCapacity:
    pools: list[PoolCapacity]
    workloads: list[WorkloadCapacity]


def summarize(outcome: Outcome) -> ClusterCapacity:
    cluster, capacity = outcome.cluster, outcome.capacity
    return ClusterCapacity(
        [_pool(cluster, pool, capacity.used[pool.name]) for pool in cluster.pools.values()],
        [_workload(placement) for placement in capacity.placements],
    )


def _pool(cluster: Cluster, pool: Pool, used: dict[str, int]) -> PoolCapacity:
    room = node_resources(cluster, pool)

    def usage(resource: str) -> Usage:
        each = room[resource]
        return Usage(resource, each, each * pool.node_count, used.get(resource, 0))

    stated = [usage(resource) for resource in ("cpu", "memory") if room[resource] < NO_LIMIT]
    advertised = [usage(resource) for resource in pool.advertised]
    return PoolCapacity(pool.name, pool.gpu_id, pool.node_count, advertised, stated)


def _workload(placement: Placement) -> WorkloadCapacity:
    demand = placement.demand
    cause = demand.unmodelled and f"{demand.unmodelled}, which is not modelled"
    caveat = (
        f"{placement.at_least} to {placement.at_most} may run, depending on "
        f"{cause or 'where the scheduler puts earlier pods'}"
    )
    return WorkloadCapacity(
        name=demand.name,
        requested=demand.pods,
        running=placement.running,
        at_least=placement.at_least,
        at_most=placement.at_most,
        requests=dict(demand.requests),
        by_pool=placement.by_pool,
        short_of=placement.short_of,
        reason=why_waiting(placement) if placement.short_of else None,
        caveat=None if placement.certain else caveat,
    )


def as_json(capacity: ClusterCapacity) -> dict[str, Any]:
    pools = {
        pool.name: {
            "gpu": pool.gpu,
            "nodes": pool.nodes,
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
            "atLeast": workload.at_least,
            "atMost": workload.at_most,
            "perPod": workload.requests,
            "pools": workload.by_pool,
            "shortOf": workload.short_of,
            "reason": workload.reason,
            "caveat": workload.caveat,
        }
        for workload in capacity.workloads
    }
    return {"pools": pools, "workloads": workloads}
