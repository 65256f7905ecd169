"""The room that like nodes have left for pods, when each pod goes to the first node with room."""

from collections import Counter
from collections.abc import Mapping

# Extended resources by name, `cpu` in millicores and `memory` in bytes.
Resources = Mapping[str, int]
# Resources in a form that can be a key.
_Amounts = tuple[tuple[str, int], ...]
NO_LIMIT = 1 << 100


def pods_per_node(free: Resources, requests: Resources) -> int:
    return min([free.get(key, 0) // n for key, n in requests.items() if n] or [NO_LIMIT])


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
        # How many of the first entries are known to have none of a resource.
        self._spent: dict[str, int] = {}

    def room_when_empty(self, requests: Resources, cap: int) -> int:
        return self.size * min(pods_per_node(self.room, requests), cap)

    def room_for(self, requests: Resources, cap: int) -> int:
        entries = self._free[self._first_open(requests) :]
        return sum(nodes * min(pods_per_node(free, requests), cap) for nodes, free in entries)

    def _first_open(self, requests: Resources) -> int:
        for key in (key for key, each in requests.items() if each):
            index = self._spent.get(key, 0)
            while index < len(self._free) and not self._free[index][1].get(key):
                index += 1
            self._spent[key] = index
        return max((self._spent[key] for key, each in requests.items() if each), default=0)

    def fill(self, requests: Resources, cap: int, pods: int) -> int:
        """Packs up to `pods` pods onto the first nodes with room, and says how many found some."""
        if not pods:
            return 0
        left, start = pods, self._first_open(requests)
        after: Counter[_Amounts] = Counter()
        for nodes, free in self._free[start:]:
            each = min(pods_per_node(free, requests), cap, left)
            full = min(nodes, left // each) if each else 0
            rest = left - full * each if each and full < nodes else 0
            left -= full * each + rest
            partly = int(rest > 0)
            for number, taken in ((full, each), (partly, rest), (nodes - full - partly, 0)):
                if number:
                    now = tuple((key, n - taken * requests.get(key, 0)) for key, n in free.items())
                    after[now] += number
        self._free[start:] = [(nodes, dict(free)) for free, nodes in after.items()]
        self._spent = {key: min(index, start) for key, index in self._spent.items()}
        return pods - left
