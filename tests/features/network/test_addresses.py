"""The arithmetic of nv-ipam's blocks, against dealing them out address by address."""

import random
from ipaddress import ip_address, ip_network
from types import SimpleNamespace

from gpufleet.model.addresses import Rail

SUBNET = ip_network("10.0.0.0/26")


def dealt_blocks(excluded, gateway, size):
    """The usable addresses of each block, as pkg/ipam-controller/allocator deals them."""
    hosts = list(SUBNET.hosts())
    for start in range(0, len(hosts) - size + 1, size):
        free = [
            host for host in hosts[start : start + size] if not any(host in c for c in excluded)
        ]
        if free:
            yield len(free) - (gateway in free)


def test_blocks_are_counted_as_the_allocator_deals_them():
    for seed in range(1000):
        rng = random.Random(seed)
        excluded = [
            ip_network(f"10.0.0.{rng.randrange(64)}/{rng.randint(28, 32)}", strict=False)
            for _ in range(rng.randint(0, 5))
        ]
        gateway = rng.choice([None, ip_address(f"10.0.0.{rng.randint(1, 62)}")])
        rail = Rail(SimpleNamespace(excluded=excluded), SimpleNamespace(gateway=gateway), SUBNET)
        size = rng.randint(2, 9)
        blocks = list(dealt_blocks(excluded, gateway, size))
        assert rail.block_count(size) == len(blocks), seed
        assert rail.poorest_block(size) == min(blocks, default=size), seed
        assert rail.usable_addresses() == sum(dealt_blocks(excluded, gateway, 1)), seed
