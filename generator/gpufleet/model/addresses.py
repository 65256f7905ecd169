"""How many pod addresses a network has, and how nv-ipam deals them out to nodes."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from gpufleet.model.cluster import Address, Cluster, Fabric, Network, Pool, Subnet

# The first and last address, as integers.
Span = tuple[int, int]
_LARGEST_PADDING = 512


def exclusions(fabric: Fabric, subnet: Subnet) -> list[Subnet]:
    """The fabric's `exclude` entries that touch `subnet`."""
    return [c for c in fabric.excluded if c.version == subnet.version and c.overlaps(subnet)]


class Rail:
    """A network that has a subnet.

    nv-ipam cuts it into blocks from its first host address. A short last one is not dealt out.
    """

    def __init__(self, fabric: Fabric, network: Network, subnet: Subnet) -> None:
        self.fabric, self.network, self.subnet = fabric, network, subnet
        self._first = int(subnet.network_address) + 1
        self._last = self._first + (1 << subnet.max_prefixlen - subnet.prefixlen) - 3

    def is_host(self, address: Address) -> bool:
        return address in self.subnet and self._first <= int(address) <= self._last

    @cached_property
    def _excluded(self) -> list[Span]:
        return self._merged([(int(c[0]), int(c[-1])) for c in exclusions(self.fabric, self.subnet)])

    @cached_property
    def _reserved(self) -> list[Span]:
        """Host addresses that no pod gets, in order and without overlap."""
        gateway = [int(self.network.gateway)] if self.network.gateway else []
        return self._merged(self._excluded + [(address, address) for address in gateway])

    def _merged(self, spans: list[Span]) -> list[Span]:
        merged: list[Span] = []
        for start, end in sorted((max(a, self._first), min(b, self._last)) for a, b in spans):
            if merged and start <= merged[-1][1] + 1 and start <= end:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            elif start <= end:
                merged.append((start, end))
        return merged

    def usable_addresses(self) -> int:
        reserved = self._reserved if self.fabric.excluded or self.network.gateway else ()
        return self._whole(1) - sum(end - start + 1 for start, end in reserved)

    def pools(self, cluster: Cluster) -> list[Pool]:
        return [p for p in cluster.fabric_pools if any(x.network is self.network for x in p.ports)]

    def addresses_per_node(self, cluster: Cluster) -> int:
        """The most interfaces that one node can have on the network at once."""
        most = 1
        for pool in self.pools(cluster):
            slots = pool.advertised[self.network.resource]
            if self.fabric.spec.mode == "shared":
                # The plugin's limit is far above the number of GPU pods that a node can run.
                slots = min(slots, sum(offer.count for offer in pool.offers))
            most = max(most, slots)
        return most

    def block_size(self, cluster: Cluster) -> int:
        """nv-ipam's `perNodeBlockSize`: the least that leaves every block enough usable addresses.

        The gateway and excluded addresses take places in a block, and only a wholly excluded block
        is skipped (Mellanox/nvidia-k8s-ipam pkg/ipam-controller/allocator/). The least size is 2.
        """
        needed = self.addresses_per_node(cluster)
        least = max(needed + (self.network.gateway is not None), 2)
        sizes = range(least, least + _LARGEST_PADDING)
        return next((size for size in sizes if self.poorest_block(size) >= needed), least)

    def _whole(self, size: int) -> int:
        return max(self._last - self._first + 1, 0) // size

    def _lost(self, spans: list[Span], size: int) -> dict[int, int]:
        """What the spans take of the blocks that they begin or end in."""
        lost: dict[int, int] = {}
        for start, end in spans:
            for block in {(start - self._first) // size, (end - self._first) // size}:
                low = self._first + block * size
                lost[block] = lost.get(block, 0) + min(end, low + size - 1) - max(start, low) + 1
        return lost

    def block_count(self, size: int) -> int:
        """How many nodes get a block."""
        skipped = sum(
            max((end + 1 - self._first) // size + (self._first - start) // size, 0)
            for start, end in self._excluded
        )
        return self._whole(size) - skipped

    def poorest_block(self, size: int) -> int:
        """The fewest usable addresses that a node's block can have."""
        excluded = self._lost(self._excluded, size)
        lost = self._lost(self._reserved, size)
        # The gateway can join two exclusions, and the block that holds it is still dealt out.
        lost |= dict.fromkeys(excluded.keys() - lost.keys(), size)
        dealt = (b for b in lost if b < self._whole(size) and self._is_dealt(b, size))
        return size - max((lost[block] for block in dealt), default=0)

    def _is_dealt(self, block: int, size: int) -> bool:
        low = self._first + block * size
        at = bisect_right(self._excluded, (low, self._last))
        return not at or self._excluded[at - 1][1] < low + size - 1


def rails(fabrics: Iterable[Fabric]) -> list[Rail]:
    return [Rail(f, net, net.subnet) for f in fabrics for net in f.networks if net.subnet]
