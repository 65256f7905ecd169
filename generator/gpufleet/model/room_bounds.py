"""The least and the most room that earlier pods leave, whichever nodes the scheduler gave them.

All is kept as running sums, so that a pod costs no more for the pods before it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpufleet.model.free_capacity import NO_LIMIT, NodeSet, Resources, pods_per_node


class _Pods(NamedTuple):
    """Pods of one size, with bounds on how many are bound."""

    requests: Resources
    surely: int
    possibly: int


class _Neighbours:
    """The earlier pods that may be on the same nodes as each other."""

    def __init__(self, sets: frozenset[NodeSet]) -> None:
        self.sets = sets
        # How many racks they can be in.
        self.racks = 0
        self._pods: list[_Pods] = []
        self._possibly: Counter[frozenset[tuple[str, int]]] = Counter()
        # By the resources that were asked about: how many entries are summed, and their sums.
        self._sums: dict[tuple[str, ...], tuple[int, dict[tuple[int, ...], _Pods]]] = {}

    def add(self, pods: _Pods) -> int:
        """Says how many of that size there may have been before."""
        self._pods.append(pods)
        self._possibly[size := frozenset(pods.requests.items())] += pods.possibly
        return self._possibly[size] - pods.possibly

    def by_size(self, keys: tuple[str, ...]) -> Iterable[_Pods]:
        """With sizes that differ only in other resources as one."""
        done, sums = self._sums.get(keys, (0, {}))
        for requests, surely, possibly in self._pods[done:]:
            size = tuple(requests.get(key, 0) for key in keys)
            so_far = sums.get(size) or _Pods(requests, 0, 0)
            sums[size] = _Pods(requests, so_far.surely + surely, so_far.possibly + possibly)
        self._sums[keys] = len(self._pods), sums
        return sums.values()


class _Load:
    """The worst that earlier pods can do to one node of a set."""

    def __init__(self, room: Resources) -> None:
        self._room = room
        self._taken: dict[str, int] = {}
        self._sizes: list[Resources] = []
        # For a pair of resources, how many of the first sizes take no larger part of the first.
        self._even: dict[tuple[str, str], int] = {}

    def add(self, requests: Resources, before: int, more: int) -> None:
        fit = pods_per_node(self._room, requests)
        pods = min(before + more, fit) - min(before, fit)
        for key, each in requests.items():
            self._taken[key] = self._taken.get(key, 0) + pods * each
        self._sizes += [] if before else [requests]

    def _never_leads(self, key: str, other: str) -> bool:
        sizes, even = self._sizes, self._even.get((key, other), 0)
        while even < len(sizes) and self._lead(sizes[even], key, other) <= 0:
            even += 1
        self._even[key, other] = even
        return even == len(sizes)

    def _lead(self, size: Resources, key: str, other: str) -> int:
        """Above 0 if `size` takes a larger part of the node's `key` than of its `other`."""
        return size.get(key, 0) * self._room[other] - size.get(other, 0) * self._room[key]

    def can_run_out(self, key: str, requests: Resources) -> bool:
        """False where some other resource always runs out first, as GPUs mostly do before CPUs."""
        fit, room = pods_per_node(self._room, requests), self._room[key]
        if room // requests[key] > fit and self._taken.get(key, 0) + fit * requests[key] <= room:
            return False
        # Of two that always run out together, the one that is named first counts.
        order = [name for name, each in requests.items() if each]
        return not any(
            self._lead(requests, other, key) >= (order.index(other) >= order.index(key))
            and self._never_leads(key, other)
            for other in order
        )


class History:
    """The pods placed so far, without regard to the nodes that they were given."""

    def __init__(self) -> None:
        self._neighbours: dict[frozenset[NodeSet], _Neighbours] = {}
        self._on: defaultdict[NodeSet, list[_Neighbours]] = defaultdict(list)
        self._loads: dict[NodeSet, _Load] = {}

    def add(
        self,
        sets: list[NodeSet],
        requests: Resources,
        surely: int,
        possibly: int,
        *,
        together: bool,
    ) -> None:
        if not possibly:
            return
        usable = _usable(sets, requests)
        if usable not in self._neighbours:
            self._neighbours[usable] = _Neighbours(usable)
            for nodes in usable:
                self._on[nodes].append(self._neighbours[usable])
        neighbours = self._neighbours[usable]
        neighbours.racks += 1 if together else possibly
        before = neighbours.add(_Pods(requests, surely, possibly))
        for nodes in usable:
            self._load(nodes).add(requests, before, possibly)

    def _load(self, nodes: NodeSet) -> _Load:
        return self._loads.get(nodes) or self._loads.setdefault(nodes, _Load(nodes.room))

    def _near(self, sets: Iterable[NodeSet]) -> set[_Neighbours]:
        return {each for nodes in sets for each in self._on.get(nodes, ())}

    def spread(self, sets: list[NodeSet]) -> int:
        """The most racks of these nodes that earlier pods can be in."""
        return sum(each.racks for each in self._near(sets))

    def bounds(self, sets: list[NodeSet], requests: Resources, cap: int) -> tuple[int, int]:
        """The least and the most room that earlier pods can leave. Safe, but not always tight."""
        usable = _usable(sets, requests)
        if not (near := self._near(usable)):
            empty = sum(nodes.room_when_empty(requests, cap) for nodes in usable)
            return empty, empty
        scarce = {
            key: each
            for key, each in requests.items()
            if each and any(self._load(nodes).can_run_out(key, requests) for nodes in usable)
        }

        def pods(groups: Iterable[_Neighbours]) -> Iterator[_Pods]:
            return (pods for each in groups for pods in each.by_size(tuple(scarce)))

        earlier, inside = list(pods(near)), list(pods(n for n in near if n.sets <= usable))
        return _least(usable, scarce, cap, earlier), _most(usable, scarce, cap, inside)


def _usable(sets: list[NodeSet], requests: Resources) -> frozenset[NodeSet]:
    return frozenset(nodes for nodes in sets if pods_per_node(nodes.room, requests))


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
