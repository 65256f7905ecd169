"""Which nodes a burn-in tests, and with which partners."""

import re
import zlib

from gpufleet.features.burn_in.fields import BurnInFields
from gpufleet.model.cluster import Workload
from gpufleet.spec.ranges import expand


def nodes_of(workload: Workload) -> list[str]:
    away = set(workload.pool.maintenance)
    named = expand(workload.fields(BurnInFields).nodes)
    return list(dict.fromkeys(named)) or [node for node in workload.pool.nodes if node not in away]


def pairs(nodes: list[str], run: str | None) -> list[tuple[str, str]]:
    """One round of a round-robin tournament. A run with the next number gives other partners.

    A pair holds one node while it waits for the other, so pairs must form no circle. Here they
    are apart, but that an odd node shares the partner of one other.
    """
    if len(nodes) < 2:
        return []
    digits = re.sub("[^0-9]", "", run or "")[-18:]
    turn = int(digits) if digits else zlib.crc32((run or "").encode())
    ring = nodes if len(nodes) % 2 else nodes[:-1]

    def at(step: int) -> str:
        return ring[(turn + step) % len(ring)]

    found = [(at(step), at(-step)) for step in range(1, len(ring) // 2 + 1)]
    found.append((at(0), at(1) if len(nodes) % 2 else nodes[-1]))
    order = {node: index for index, node in enumerate(nodes)}
    ordered = ((a, b) if order[a] < order[b] else (b, a) for a, b in found)
    return sorted(ordered, key=lambda pair: order[pair[0]])


def run_through(nodes: list[str], shared: str) -> str:
    """For three nodes: the `run` that pairs both others with this one."""
    return next(run for run in "123" if all(shared in pair for pair in pairs(nodes, run)))
