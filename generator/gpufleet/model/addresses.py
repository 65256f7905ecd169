"""How many pod addresses a network has, and how nv-ipam deals them out to nodes."""

from bisect import bisect_right

from gpufleet.model.cluster import Cluster, Fabric, Network, Pool, Subnet

# The first and last address, as integers.
Span = tuple[int, int]
_LARGEST_PADDING = 512


def host_span(subnet: Subnet) -> Span:
    return int(subnet.network_address) + 1, int(subnet.broadcast_address) - 1


def exclusions(fabric: Fabric, subnet: Subnet) -> list[Subnet]:
    """The fabric's `exclude` entries that touch `subnet`."""
    return [c for c in fabric.excluded if c.version == subnet.version and c.overlaps(subnet)]


def reserved_spans(fabric: Fabric, network: Network, subnet: Subnet) -> list[Span]:
    """Host addresses that no pod gets, in order and without overlap."""
    gateway = [(int(network.gateway), int(network.gateway))] if network.gateway else []
    return _merged([*_excluded_spans(fabric, subnet), *gateway], subnet)


def _excluded_spans(fabric: Fabric, subnet: Subnet) -> list[Span]:
    return _merged([(int(c[0]), int(c[-1])) for c in exclusions(fabric, subnet)], subnet)


def _merged(spans: list[Span], subnet: Subnet) -> list[Span]:
    first, last = host_span(subnet)
    merged: list[Span] = []
    for start, end in sorted((max(start, first), min(end, last)) for start, end in spans):
        if merged and start <= merged[-1][1] + 1 and start <= end:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start <= end:
            merged.append((start, end))
    return merged


def usable_addresses(fabric: Fabric, network: Network, subnet: Subnet) -> int:
    first, last = host_span(subnet)
    reserved = sum(end - start + 1 for start, end in reserved_spans(fabric, network, subnet))
    return max(last - first + 1 - reserved, 0)


def pools_on(cluster: Cluster, network: Network) -> list[Pool]:
    return [p for p in cluster.fabric_pools if any(port.network is network for port in p.ports)]


def addresses_per_node(cluster: Cluster, fabric: Fabric, network: Network) -> int:
    """The most interfaces that one node can have on `network` at once."""
    most = 1
    for pool in pools_on(cluster, network):
        slots = pool.advertised[network.resource]
        if fabric.spec.mode == "shared":
            # The plugin's limit is far above the number of GPU pods that a node can run.
            slots = min(slots, sum(offer.count for offer in pool.offers))
        most = max(most, slots)
    return most


def block_size(cluster: Cluster, fabric: Fabric, network: Network, subnet: Subnet) -> int:
    """nv-ipam's `perNodeBlockSize`: the least that leaves every block enough usable addresses.

    The gateway and excluded addresses take places in a block, and only a wholly excluded block
    is skipped (Mellanox/nvidia-k8s-ipam pkg/ipam-controller/allocator/). The least size is 2.
    """
    needed = addresses_per_node(cluster, fabric, network)
    least = max(needed + (network.gateway is not None), 2)
    blocks = _Blocks(fabric, network, subnet)
    sizes = range(least, least + _LARGEST_PADDING)
    return next((size for size in sizes if blocks.poorest(size) >= needed), least)


def block_count(fabric: Fabric, network: Network, subnet: Subnet, size: int) -> int:
    """How many nodes get a block."""
    return _Blocks(fabric, network, subnet).count(size)


def poorest_block(fabric: Fabric, network: Network, subnet: Subnet, size: int) -> int:
    """The fewest usable addresses that a node's block can have."""
    return _Blocks(fabric, network, subnet).poorest(size)


class _Blocks:
    """A subnet cut into blocks from its first host address. A short last one is not dealt out."""

    def __init__(self, fabric: Fabric, network: Network, subnet: Subnet) -> None:
        self._first, self._last = host_span(subnet)
        self._reserved = reserved_spans(fabric, network, subnet)
        self._excluded = _excluded_spans(fabric, subnet)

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

    def count(self, size: int) -> int:
        skipped = sum(
            max((end + 1 - self._first) // size + (self._first - start) // size, 0)
            for start, end in self._excluded
        )
        return self._whole(size) - skipped

    def poorest(self, size: int) -> int:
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
