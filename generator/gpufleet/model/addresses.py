"""How many pod addresses a network has, and how nv-ipam deals them out to nodes."""

from __future__ import annotations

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
    first, last = host_span(subnet)
    spans = [(int(c[0]), int(c[-1])) for c in exclusions(fabric, subnet)]
    if network.gateway:
        spans.append((int(network.gateway), int(network.gateway)))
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
    reserved = reserved_spans(fabric, network, subnet)
    sizes = range(least, least + _LARGEST_PADDING)
    first = host_span(subnet)[0]
    return next((size for size in sizes if _blocks_suffice(first, size, needed, reserved)), least)


def _blocks_suffice(first: int, size: int, needed: int, reserved: list[Span]) -> bool:
    lost: dict[int, int] = {}
    for start, end in reserved:
        # Blocks between the two ends are wholly excluded.
        for block in {(start - first) // size, (end - first) // size}:
            low = first + block * size
            lost[block] = lost.get(block, 0) + min(end, low + size - 1) - max(start, low) + 1
    return all(taken == size or size - taken >= needed for taken in lost.values())
