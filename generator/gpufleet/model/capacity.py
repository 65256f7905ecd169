"""Which pods will run, and why the rest will wait.

Demands are placed in order, each on the first nodes with room. Nothing finishes. Nodes with the
same room left are one entry, so the work does not grow with the number of nodes or pods.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpufleet.findings import KeyPath
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.spec.quantities import amount

# Extended resources by name, `cpu` in millicores and `memory` in bytes.
Resources = Mapping[str, int]
_NO_LIMIT = 1 << 62


@dataclass(frozen=True)
class Demand:
    """Like pods, or like Slurm jobs."""

    name: str
    path: KeyPath
    pods: int
    requests: Resources
    # The pools whose nodes the pod's selectors and tolerations allow.
    pools: list[str]
    namespace: str | None = None
    # All of its pods run, or none.
    gang: bool = False


@dataclass(frozen=True)
class Placement:
    demand: Demand
    running: int
    # Bounds on `running`, whichever nodes the scheduler picks for earlier pods.
    at_least: int
    at_most: int
    # How many would run with the cluster, and the namespace's quota, to themselves.
    alone: int
    # For pods that wait: "quota", "no-node" (none matches), or the resource that runs out.
    short_of: str | None
    by_pool: dict[str, int]

    @property
    def certain(self) -> bool:
        return self.at_least == self.at_most


@dataclass(frozen=True)
class Capacity:
    placements: list[Placement]
    # What the running pods take of each pool.
    used: dict[str, dict[str, int]]


@dataclass
class _Nodes:
    count: int
    free: dict[str, int]


@dataclass
class _State:
    rooms: dict[str, dict[str, int]]
    sizes: dict[str, int]
    nodes: dict[str, list[_Nodes]]
    quotas: dict[str, dict[str, int]]
    placed: list[Placement] = field(default_factory=list)


def node_resources(cluster: Cluster, pool: Pool) -> dict[str, int]:
    """What one node can give. CPU and memory are unlimited unless stated."""
    unknown = {
        resource: _NO_LIMIT
        for fabric in cluster.fabrics.values()
        for resource in fabric.spec.resources
    }
    stated = {"cpu": amount(pool.spec.cpus, 1000), "memory": amount(pool.spec.memory)}
    return unknown | pool.advertised | {key: n or _NO_LIMIT for key, n in stated.items()}


def pods_per_node(free: Resources, requests: Resources) -> int:
    return min((free.get(key, 0) // n for key, n in requests.items() if n), default=_NO_LIMIT)


def place(cluster: Cluster, demands: list[Demand], quotas: Mapping[str, Resources]) -> Capacity:
    """`quotas` holds each namespace's limits."""
    rooms = {name: node_resources(cluster, pool) for name, pool in cluster.pools.items()}
    sizes = {name: pool.node_count for name, pool in cluster.pools.items()}
    state = _State(
        rooms=rooms,
        sizes=sizes,
        nodes={name: [_Nodes(sizes[name], dict(room))] for name, room in rooms.items()},
        quotas={namespace: dict(limits) for namespace, limits in quotas.items()},
    )
    used: dict[str, dict[str, int]] = {name: {} for name in rooms}
    for demand in demands:
        placement = _place_one(state, demand, quotas.get(demand.namespace or "", {}))
        state.placed.append(placement)
        for pool, pods in placement.by_pool.items():
            for key, each in demand.requests.items():
                used[pool][key] = used[pool].get(key, 0) + pods * each
    return Capacity(state.placed, used)


def _allowed(quota: Resources, requests: Resources) -> int:
    return pods_per_node(quota, {key: n for key, n in requests.items() if key in quota})


def _place_one(state: _State, demand: Demand, whole_quota: Resources) -> Placement:
    def runs(*limits: int) -> int:
        pods = max(min(demand.pods, *limits), 0)
        return 0 if demand.gang and pods < demand.pods else pods

    requests = demand.requests
    quota = state.quotas.get(demand.namespace or "", {})
    groups = [group for pool in demand.pools for group in state.nodes[pool]]
    room = sum(group.count * pods_per_node(group.free, requests) for group in groups)
    empty = sum(state.sizes[p] * pods_per_node(state.rooms[p], requests) for p in demand.pools)
    allowed = _allowed(quota, requests)
    running = runs(room, allowed)
    least, most = _bounds(state, demand, empty, room)
    least_allowed, most_allowed = _quota_bounds(state, demand, whole_quota)
    short_of = None
    if running < demand.pods:
        short_of = (
            "quota" if allowed < demand.pods and allowed <= room else _scarcest(groups, demand)
        )
    by_pool, left = {}, running
    for pool in demand.pools:
        if taken := _fill(state.nodes[pool], requests, left):
            by_pool[pool] = taken
            left -= taken
    for key in quota.keys() & requests.keys():
        quota[key] -= running * requests[key]
    return Placement(
        demand=demand,
        running=running,
        at_least=min(running, runs(least, least_allowed)),
        at_most=max(running, runs(most, most_allowed)),
        alone=runs(empty, _allowed(whole_quota, requests)),
        short_of=short_of,
        by_pool=by_pool,
    )


def _scarcest(groups: list[_Nodes], demand: Demand) -> str:
    def room(key: str) -> int:
        return sum(g.count * pods_per_node(g.free, {key: demand.requests[key]}) for g in groups)

    return min(demand.requests, key=room) if groups else "no-node"


def _fill(groups: list[_Nodes], requests: Resources, pods: int) -> int:
    """Packs up to `pods` pods onto the nodes, splitting the entries that it only partly uses."""
    left, after = pods, []
    for group in groups:
        each = min(pods_per_node(group.free, requests), left)
        full = min(group.count, left // each) if each else 0
        rest = left - full * each if each and full < group.count else 0
        left -= full * each + rest
        untouched = group.count - full - bool(rest)
        for nodes, taken in ((full, each), (int(bool(rest)), rest), (untouched, 0)):
            if nodes:
                free = {key: n - taken * requests.get(key, 0) for key, n in group.free.items()}
                after.append(_Nodes(nodes, free))
    groups[:] = after
    return pods - left


def _bounds(state: _State, demand: Demand, empty: int, room: int) -> tuple[int, int]:
    """The least and most room that earlier pods can leave, wherever they land."""
    pools = set(demand.pools)
    limited = {
        key: each
        for key, each in demand.requests.items()
        if each and any(state.rooms[pool].get(key, 0) < _NO_LIMIT for pool in pools)
    }
    earlier = [p for p in state.placed if pools & set(p.demand.pools)]
    is_one_node = sum(state.sizes[pool] for pool in pools) == 1
    if not limited or (
        is_one_node and all(p.certain and set(p.demand.pools) == pools for p in earlier)
    ):
        return room, room
    least = most = empty
    left = {key: sum(state.sizes[p] * state.rooms[p].get(key, 0) for p in pools) for key in limited}
    for other in earlier:
        theirs = other.demand.requests
        least -= other.at_most * max(-(-theirs.get(key, 0) // n) for key, n in limited.items())
        if set(other.demand.pools) <= pools:
            most -= other.at_least * pods_per_node(theirs, limited)
            left = {key: n - other.at_least * theirs.get(key, 0) for key, n in left.items()}
    return least, min(most, pods_per_node(left, limited))


def _quota_bounds(state: _State, demand: Demand, quota: Resources) -> tuple[int, int]:
    """The least and most pods that the quota can still admit. A Pending pod uses quota too."""
    earlier = [p for p in state.placed if quota and p.demand.namespace == demand.namespace]
    least, most = dict(quota), dict(quota)
    for other in earlier:
        admitted = min(other.demand.pods, _allowed(most, other.demand.requests))
        surely = min(other.at_least, admitted)
        for key in quota:
            least[key] -= admitted * other.demand.requests.get(key, 0)
            most[key] -= surely * other.demand.requests.get(key, 0)
    return _allowed(least, demand.requests), _allowed(most, demand.requests)
