"""Which pods will run, and why the rest will wait.

Demands are placed in order, each on the first nodes with room. Nothing finishes. Nodes with the
same room left are one entry, so the work does not grow with the number of nodes or pods.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpufleet.kube.quantities import amount, format_bytes
from gpufleet.model.admission import UNQUEUED, Admission, admit, borrowed_pods
from gpufleet.model.cluster import Cluster, Pool
from gpufleet.model.demand import Demand
from gpufleet.model.free_capacity import NO_LIMIT, NodeSet, Resources, pods_per_node
from gpufleet.model.pools import is_gpu_resource
from gpufleet.model.queues import Queues
from gpufleet.model.room_bounds import History

# What waiting pods are short of, where it is not a resource.
QUOTA = "quota"
NO_NODE = "no-node"
NODES = "nodes"
QUEUE = "queue"
RACK = "rack"
# Each node of an NVLink domain publishes one.
_CHANNEL = "channel"


class Placement(Struct, frozen=True):
    demand: Demand
    running: int
    # Bounds on `running`, whichever nodes the scheduler picks for earlier pods.
    at_least: int
    at_most: int
    # How many would run with the cluster, and the namespace's quota, to themselves.
    alone: int
    # For pods that wait: QUOTA, QUEUE, NO_NODE (none matches), NODES (each pod needs its own),
    # RACK (no one NVLink domain has room), or the resource that runs out.
    short_of: str | None
    by_pool: dict[str, int]
    # How many the empty nodes hold, and how many the unused quota admits.
    room_alone: int = 0
    quota_alone: int = NO_LIMIT
    # Workers of a waiting gang that a plain scheduler binds all the same.
    stranded: int = 0
    # The pods that count against the namespace's quota, running or not.
    charged: int = 0
    admission: Admission = UNQUEUED
    # Its running pods beyond the tenant's guarantee.
    borrowed: int = 0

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


def place(
    cluster: Cluster,
    demands: list[Demand],
    quotas: Mapping[str, Resources],
    queues: Queues | None = None,
) -> Capacity:
    """`quotas` holds each namespace's limits."""
    sets = _node_sets(cluster, demands)
    ledgers = {namespace: _Quota(limits) for namespace, limits in quotas.items()}
    admissions = admit(demands, queues) if queues else {}
    history, used = History(), {name: dict[str, int]() for name in cluster.pools}
    placed: dict[int, Placement] = {}
    for index, demand in sorted(enumerate(demands), key=lambda each: -each[1].priority):
        admission = admissions.get(index, UNQUEUED)
        allowed = [
            nodes
            for pool in admission.pools(demand)
            for nodes in sets[pool]
            if demand.nodes is None or not cluster.pools[pool].nodes or index in nodes.pinned_by
        ]
        quota = ledgers.get(demand.namespace or "") or _Quota({})
        placed[index] = placement = _place_one(demand, allowed, quota, admission, history)
        for pool, pods in placement.by_pool.items():
            for key, each in demand.requests.items():
                used[pool][key] = used[pool].get(key, 0) + pods * each
    placements = [placed[index] for index in range(len(demands))]
    if queues:
        running = [(each.demand, each.admission.pool, each.running) for each in placements]
        pairs = zip(placements, borrowed_pods(running, queues), strict=True)
        placements = [replace(placement, borrowed=pods) for placement, pods in pairs]
    return Capacity(placements, used)


def _node_sets(cluster: Cluster, demands: list[Demand]) -> dict[str, list[NodeSet]]:
    """Each pool's nodes that take new work, split only by rack and where a demand names them."""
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
        room = foreign | rooms[name] | ({_CHANNEL: 1} if pool.spec.nvlink_nodes else {})
        sets[name] = [
            NodeSet(name, size, room, pinned_by, rack)
            for (rack, pinned_by), size in sorted(_alike_nodes(pool, pins).items())
        ]
    return sets


def _alike_nodes(
    pool: Pool, pins: dict[str, tuple[int, ...]]
) -> Mapping[tuple[int, tuple[int, ...]], int]:
    """By rack, and by the demands that name them. Racks are taken to follow the names' order."""
    per_rack, away = pool.spec.nvlink_nodes, set(pool.maintenance)
    if not (per_rack or (pins and pool.nodes)):
        return {(0, ()): pool.in_service}
    nodes = enumerate(pool.nodes or [""] * pool.in_service)
    return Counter(
        (index // per_rack if per_rack else 0, pins.get(node, ()))
        for index, node in nodes
        if node not in away
    ) or {(0, ()): 0}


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


class _Room(NamedTuple):
    """How many pods of one size fit: now, on empty nodes, and whatever the scheduler has done."""

    now: int
    empty: int
    least: int
    most: int
    # The nodes that they go to.
    sets: list[NodeSet]


def _room(sets: list[NodeSet], requests: Resources, cap: int, history: History) -> _Room:
    now = sum(nodes.room_for(requests, cap) for nodes in sets)
    empty = sum(nodes.room_when_empty(requests, cap) for nodes in sets)
    return _Room(now, empty, *history.bounds(sets, requests, cap), sets)


def _room_in_a_rack(
    demand: Demand, sets: list[NodeSet], requests: Resources, history: History
) -> _Room:
    by_rack: dict[tuple[str, int], list[NodeSet]] = {}
    for nodes in sets:
        by_rack.setdefault((nodes.pool, nodes.rack), []).append(nodes)
    racks = [_room(each, requests, 1, history) for each in by_rack.values()]
    if len(racks) < 2:
        return _room(sets, requests, 1, history)
    chosen = max(racks, key=lambda rack: min(rack.now, demand.pods))
    sizes = sorted((rack.empty for rack in racks), reverse=True)
    if demand.is_placed_whole:
        # A rack that fits is found if earlier work cannot have reached them all.
        least = max([*sizes[history.spread(sets) :][:1], *(rack.least for rack in racks)])
    else:
        # The first pod picks a rack, and the others wait for that one.
        least = min(rack.least for rack in racks)
    return _Room(chosen.now, sizes[0], least, max(rack.most for rack in racks), chosen.sets)


def _place_one(
    demand: Demand, sets: list[NodeSet], quota: _Quota, queue: Admission, history: History
) -> Placement:
    def runs(*limits: int) -> int:
        pods = max(min(demand.pods, *limits), 0)
        return 0 if demand.gang and pods < demand.pods else pods

    requests, cap = demand.requests, 1 if demand.one_per_node else NO_LIMIT
    if demand.nvlink:
        requests = {**requests, _CHANNEL: 1}
    if demand.nvlink == "rack":
        room = _room_in_a_rack(demand, sets, requests, history)
    else:
        room = _room(sets, requests, cap, history)
    admitted, least_admitted, most_admitted, admitted_alone = (
        _admitted(left, requests) for left in (quota.left, quota.least, quota.most, quota.whole)
    )
    running = runs(room.now, admitted, queue.pods)
    least = 0 if demand.unmodelled else room.least
    at_least = min(running, runs(least, least_admitted, queue.at_least))
    at_most = max(running, runs(room.most, most_admitted, queue.at_most))
    short_of = None
    if queue.pods == running < demand.pods:
        short_of = QUEUE
    elif running < demand.pods:
        short_of = QUOTA if admitted <= room.now and sets else _scarcest(sets, demand, room.now)

    by_pool: Counter[str] = Counter()
    for nodes in room.sets:
        by_pool[nodes.pool] += nodes.fill(requests, cap, running - by_pool.total())
    # Without a gang scheduler, the workers that fit are bound even if the job cannot start.
    possibly = min(demand.pods, room.most, most_admitted, queue.at_most)
    bound = min(demand.pods, room.now, admitted, queue.pods)
    if demand.is_placed_whole:
        possibly, bound = at_most, running
    history.add(sets, requests, at_least, possibly, together=demand.nvlink == "rack")
    # A Pending pod uses quota too.
    charged = running if demand.gang else min(demand.pods, admitted)
    _spend(quota.left, requests, charged)
    _spend(quota.least, requests, min(demand.pods, most_admitted))
    _spend(quota.most, requests, at_least if demand.gang else min(demand.pods, least_admitted))
    return Placement(
        demand=demand,
        running=running,
        at_least=at_least,
        at_most=at_most,
        alone=runs(room.empty, admitted_alone, queue.alone),
        short_of=short_of,
        by_pool=dict(+by_pool),
        room_alone=room.empty,
        quota_alone=admitted_alone,
        stranded=bound - running,
        charged=charged,
        admission=queue,
    )


def _scarcest(sets: list[NodeSet], demand: Demand, room: int) -> str:
    def room_for(requests: Resources) -> int:
        return sum(nodes.room_for(requests, NO_LIMIT) for nodes in sets)

    if not sets:
        return NO_NODE
    if demand.nvlink == "rack" and room_for({**demand.requests, _CHANNEL: 1}) >= demand.pods:
        return RACK
    if room < room_for(demand.requests) and (
        demand.nvlink != "rack" or room_for(demand.requests) >= demand.pods
    ):
        return NODES
    return min(demand.requests, key=lambda key: room_for({key: demand.requests[key]}))
