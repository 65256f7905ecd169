"""The room that like nodes have left for pods: as packed here, and under any scheduler."""

from collections import Counter
from collections.abc import Mapping

# Extended resources by name, `cpu` in millicores and `memory` in bytes.
Resources = Mapping[str, int]
# Resources in a form that can be a key.
_Amounts = tuple[tuple[str, int], ...]
NO_LIMIT = 1 << 100


def pods_per_node(free: Resources, requests: Resources) -> int:
    return min((free.get(key, 0) // n for key, n in requests.items() if n), default=NO_LIMIT)


class NodeSet:
    """Nodes of one pool that every demand treats alike. `cap` is the most pods on one node."""

    def __init__(
        self, pool: str, size: int, room: Resources, pinned_by: tuple[int, ...], rack: int
    ) -> None:
        self.pool = pool
        self.rack = rack
        self.size = size
        self.room = room
        # The demands that name these nodes, by index.
        self.pinned_by = pinned_by
        self._free: list[tuple[int, Resources]] = [(size, room)]

    def room_when_empty(self, requests: Resources, cap: int) -> int:
        return self.size * min(pods_per_node(self.room, requests), cap)

    def room_for(self, requests: Resources, cap: int) -> int:
        return sum(nodes * min(pods_per_node(free, requests), cap) for nodes, free in self._free)

    def fill(self, requests: Resources, cap: int, pods: int) -> int:
        """Packs up to `pods` pods onto the first nodes with room, and says how many found some."""
        left = pods
        after: Counter[_Amounts] = Counter()
        for nodes, free in self._free:
            each = min(pods_per_node(free, requests), cap, left)
            full = min(nodes, left // each) if each else 0
            rest = left - full * each if each and full < nodes else 0
            left -= full * each + rest
            partly = int(rest > 0)
            for number, taken in ((full, each), (partly, rest), (nodes - full - partly, 0)):
                if number:
                    now = tuple((key, n - taken * requests.get(key, 0)) for key, n in free.items())
                    after[now] += number
        self._free = [(nodes, dict(free)) for free, nodes in after.items()]
        return pods - left


class _Pods:
    """Earlier pods of one size, the nodes that they may be on, and bounds on how many are bound."""

    def __init__(self, sets: frozenset[NodeSet], requests: Resources) -> None:
        self.sets = sets
        self.requests = requests
        self.surely = 0
        self.possibly = 0
        # How many racks they can be in.
        self.racks = 0


class History:
    """The pods placed so far, without regard to the nodes that they were given."""

    def __init__(self) -> None:
        self._pods: dict[tuple[frozenset[NodeSet], _Amounts], _Pods] = {}

    def add(
        self,
        sets: list[NodeSet],
        requests: Resources,
        surely: int,
        possibly: int,
        *,
        together: bool,
    ) -> None:
        usable = _usable(sets, requests)
        pods = self._pods.setdefault((usable, tuple(requests.items())), _Pods(usable, requests))
        pods.surely += surely
        pods.possibly += possibly
        pods.racks += min(possibly, 1) if together else possibly

    def spread(self, sets: list[NodeSet]) -> int:
        """The most racks of these nodes that earlier pods can be in."""
        return sum(pods.racks for pods in self._pods.values() if not pods.sets.isdisjoint(sets))

    def bounds(self, sets: list[NodeSet], requests: Resources, cap: int) -> tuple[int, int]:
        """The least and the most room that earlier pods can leave. Safe, but not always tight."""
        usable = _usable(sets, requests)
        earlier = [pods for pods in self._pods.values() if pods.possibly and pods.sets & usable]
        empty = sum(nodes.room_when_empty(requests, cap) for nodes in usable)
        if not earlier:
            return empty, empty
        scarce = {
            key: each
            for key, each in requests.items()
            if each and any(_can_run_out(key, nodes, requests, earlier) for nodes in usable)
        }
        inside = [pods for pods in earlier if pods.sets <= usable]
        return _least(usable, scarce, cap, earlier), _most(usable, scarce, cap, inside)


def _usable(sets: list[NodeSet], requests: Resources) -> frozenset[NodeSet]:
    return frozenset(nodes for nodes in sets if pods_per_node(nodes.room, requests))


def _can_run_out(key: str, nodes: NodeSet, requests: Resources, earlier: list[_Pods]) -> bool:
    """False where some other resource always runs out first, as GPUs mostly do before CPUs."""
    users = [pods for pods in earlier if nodes in pods.sets and pods.requests.get(key)]
    taken = sum(
        min(pods.possibly, pods_per_node(nodes.room, pods.requests)) * pods.requests[key]
        for pods in users
    )
    fit, room = pods_per_node(nodes.room, requests), nodes.room[key]
    if room // requests[key] > fit and taken + fit * requests[key] <= room:
        return False
    sizes = [requests, *(pods.requests for pods in users)]

    def lead(size: Resources, other: str) -> int:
        """Above 0 if `size` takes a larger part of the node's `other` than of its `key`."""
        return size.get(other, 0) * room - size.get(key, 0) * nodes.room[other]

    # Of two that always run out together, the one that is named first counts.
    order = [name for name, each in requests.items() if each]
    return not any(
        all(lead(size, other) >= 0 for size in sizes)
        and (order.index(other) < order.index(key) or lead(requests, other) > 0)
        for other in order
    )


def _left(sets: frozenset[NodeSet], key: str, taken: int) -> int:
    return max(sum(nodes.size * nodes.room[key] for nodes in sets) - taken, 0)


def _least(sets: frozenset[NodeSet], scarce: Resources, cap: int, earlier: list[_Pods]) -> int:
    left = {
        key: _left(sets, key, sum(pods.possibly * pods.requests.get(key, 0) for pods in earlier))
        for key in scarce
    }
    count = sum(nodes.size for nodes in sets)
    if count == 1:
        return min(pods_per_node(left, scarce), cap)
    # An earlier pod takes the places that it overlaps, and no more than one node has.
    densest = min(max(pods_per_node(nodes.room, scarce) for nodes in sets), cap)
    least = sum(nodes.room_when_empty(scarce, cap) for nodes in sets)
    for pods in earlier:
        overlaps = max(-(-pods.requests.get(key, 0) // each) for key, each in scarce.items())
        least -= pods.possibly * min(overlaps, densest)
    if len(scarce) == 1 and cap == NO_LIMIT:
        # Each node wastes less than one pod's worth.
        ((key, each),) = scarce.items()
        least = max(least, -(-(left[key] - count * (each - 1)) // each))
    return max(least, 0)


def _most(sets: frozenset[NodeSet], scarce: Resources, cap: int, inside: list[_Pods]) -> int:
    left = {
        key: _left(sets, key, sum(pods.surely * pods.requests.get(key, 0) for pods in inside))
        for key in scarce
    }
    most = sum(nodes.room_when_empty(scarce, NO_LIMIT) for nodes in sets)
    most -= sum(pods.surely * pods_per_node(pods.requests, scarce) for pods in inside)
    capped = sum(nodes.room_when_empty(scarce, cap) for nodes in sets)
    return max(min(most, capped, pods_per_node(left, scarce)), 0)
