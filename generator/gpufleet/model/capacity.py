"""Which pods will run, and why the rest will wait.

Demands are placed in order, each on the first nodes with room. Nothing finishes. Nodes with the
same room left are one entry, so the work does not grow with the number of nodes or pods.
"""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from gpufleet.findings import KeyPath, Place
from gpufleet.kube.quantities import amount, format_bytes
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.free_capacity import NO_LIMIT, History, NodeSet, Resources, pods_per_node
from gpufleet.model.pools import is_gpu_resource

# What waiting pods are short of, where it is not a resource.
QUOTA = "quota"
NO_NODE = "no-node"
NODES = "nodes"


class Demand(Struct, frozen=True):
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
    # The only nodes that it may use, in the pools that name theirs.
    nodes: frozenset[str] | None = None
    one_per_node: bool = False
    # A scheduling constraint that is not modelled, and may keep any of the pods waiting.
    unmodelled: str | None = None
    # For a carried object, its place in its own file.
    place: Place | None = None


class Placement(Struct, frozen=True):
    demand: Demand
    running: int
    # Bounds on `running`, whichever nodes the scheduler picks for earlier pods.
    at_least: int
    at_most: int
    # How many would run with the cluster, and the namespace's quota, to themselves.
    alone: int
    # For pods that wait: QUOTA, NO_NODE (none matches), NODES (each pod needs its own), or the
    # resource that runs out.
    short_of: str | None
    by_pool: dict[str, int]
    # How many the empty nodes hold, and how many the unused quota admits.
    room_alone: int = 0
    quota_alone: int = NO_LIMIT
    # Workers of a waiting gang that a plain scheduler binds all the same.
    stranded: int = 0
    # The pods that count against the namespace's quota, running or not.
    charged: int = 0

    @property
    def certain(self) -> bool:
        return self.at_least == self.at_most


class Capacity(Struct, frozen=True):
    placements: list[Placement]
    # What the running pods take of each pool.
    used: dict[str, dict[str, int]]


def format_amount(resource: str, number: int) -> str:
    if resource == "cpu":
        return f"{number / 1000:.3f}".rstrip("0").rstrip(".")
    return format_bytes(number) if resource == "memory" else str(number)


def node_resources(cluster: Cluster, pool: Pool) -> dict[str, int]:
    """What one node can give. CPU, memory and existing fabrics are unlimited unless stated."""
    unknown = {
        resource: NO_LIMIT
        for fabric in cluster.fabrics.values()
        for resource in fabric.spec.resources
    }
    stated = {"cpu": amount(pool.spec.cpus, 1000), "memory": amount(pool.spec.memory)}
    return unknown | pool.advertised | {key: n or NO_LIMIT for key, n in stated.items()}


def place(cluster: Cluster, demands: list[Demand], quotas: Mapping[str, Resources]) -> Capacity:
    """`quotas` holds each namespace's limits."""
    sets = _node_sets(cluster, demands)
    ledgers = {namespace: _Quota(limits) for namespace, limits in quotas.items()}
    history = History()
    capacity = Capacity([], {name: {} for name in cluster.pools})
    for index, demand in enumerate(demands):
        allowed = [
            nodes
            for pool in demand.pools
            for nodes in sets[pool]
            if demand.nodes is None or not cluster.pools[pool].nodes or index in nodes.pinned_by
        ]
        quota = ledgers.get(demand.namespace or "") or _Quota({})
        placement = _place_one(demand, allowed, quota, history)
        capacity.placements.append(placement)
        for pool, pods in placement.by_pool.items():
            for key, each in demand.requests.items():
                capacity.used[pool][key] = capacity.used[pool].get(key, 0) + pods * each
    return capacity


def _node_sets(cluster: Cluster, demands: list[Demand]) -> dict[str, list[NodeSet]]:
    """Each pool's nodes that take new work, split only where some demand names them."""
    rooms = {name: node_resources(cluster, pool) for name, pool in cluster.pools.items()}
    requested = {key for demand in demands for key in demand.requests}
    # The spec says nothing of other vendors' devices, so they hold no pod back.
    foreign = {key: NO_LIMIT for key in requested.difference(*rooms.values()) if "/" in key}
    foreign = {key: n for key, n in foreign.items() if not is_gpu_resource(key)}
    pins: dict[str, tuple[int, ...]] = {}
    for index, demand in enumerate(demands):
        for node in demand.nodes or ():
            pins[node] = (*pins.get(node, ()), index)
    sets = {}
    for name, pool in cluster.pools.items():
        serving = set(pool.nodes).difference(pool.maintenance) if pins else ()
        sizes = Counter(pins.get(node, ()) for node in serving)
        sets[name] = [
            NodeSet(name, size, foreign | rooms[name], pinned_by)
            for pinned_by, size in sorted((sizes or {(): pool.in_service}).items())
        ]
    return sets


class _Quota:
    """What is left of a namespace's quota: as predicted, at least and at most."""

    def __init__(self, limits: Resources) -> None:
        self.whole = limits
        self.left, self.least, self.most = dict(limits), dict(limits), dict(limits)


def _admitted(left: Resources, requests: Resources) -> int:
    return pods_per_node(left, {key: n for key, n in requests.items() if key in left})


def _spend(left: dict[str, int], requests: Resources, pods: int) -> None:
    for key in left.keys() & requests.keys():
        left[key] = max(left[key] - pods * requests[key], 0)


def _place_one(demand: Demand, sets: list[NodeSet], quota: _Quota, history: History) -> Placement:
    def runs(*limits: int) -> int:
        pods = max(min(demand.pods, *limits), 0)
        return 0 if demand.gang and pods < demand.pods else pods

    requests, cap = demand.requests, 1 if demand.one_per_node else NO_LIMIT
    room = sum(nodes.room_for(requests, cap) for nodes in sets)
    empty = sum(nodes.room_when_empty(requests, cap) for nodes in sets)
    least, most = history.bounds(sets, requests, cap)
    least = 0 if demand.unmodelled else least
    admitted, least_admitted, most_admitted, admitted_alone = (
        _admitted(left, requests) for left in (quota.left, quota.least, quota.most, quota.whole)
    )
    running = runs(room, admitted)
    at_least = min(running, runs(least, least_admitted))
    short_of = None
    if running < demand.pods:
        short_of = QUOTA if admitted <= room and sets else _scarcest(sets, demand, room)
    by_pool: Counter[str] = Counter()
    for nodes in sets:
        by_pool[nodes.pool] += nodes.fill(requests, cap, running - by_pool.total())
    # Without a gang scheduler, the workers that fit are bound even if the job cannot start.
    history.add(sets, requests, at_least, min(demand.pods, most, most_admitted))
    # A Pending pod uses quota too.
    charged = running if demand.gang else min(demand.pods, admitted)
    _spend(quota.left, requests, charged)
    _spend(quota.least, requests, min(demand.pods, most_admitted))
    _spend(quota.most, requests, at_least if demand.gang else min(demand.pods, least_admitted))
    return Placement(
        demand=demand,
        running=running,
        at_least=at_least,
        at_most=max(running, runs(most, most_admitted)),
        alone=runs(empty, admitted_alone),
        short_of=short_of,
        by_pool=dict(+by_pool),
        room_alone=empty,
        quota_alone=admitted_alone,
        stranded=min(demand.pods, room, admitted) - running,
        charged=charged,
    )


def _scarcest(sets: list[NodeSet], demand: Demand, room: int) -> str:
    def room_for(requests: Resources) -> int:
        return sum(nodes.room_for(requests, NO_LIMIT) for nodes in sets)

    if not sets:
        return NO_NODE
    if room < room_for(demand.requests):
        return NODES
    return min(demand.requests, key=lambda key: room_for({key: demand.requests[key]}))
