"""All of a cluster's nodes against its spec."""

from __future__ import annotations

from dataclasses import dataclass

from gpufleet.analysis.drift.diagnosis import diagnose
from gpufleet.analysis.drift.differences import Drift
from gpufleet.analysis.drift.labels import wanted_labels
from gpufleet.analysis.drift.membership import Membership, host_key, missing
from gpufleet.analysis.drift.nodes import LiveNode, natural_order
from gpufleet.extension.rules import Outcome


@dataclass(frozen=True)
class Comparison:
    # In the order of the nodes' names.
    drift: list[Drift]
    # The live nodes of each pool.
    pools: dict[str, list[str]]


def compare(outcome: Outcome, nodes: list[LiveNode]) -> Comparison:
    cluster = outcome.cluster
    membership = Membership(cluster)
    labels = {name: wanted_labels(outcome, pool) for name, pool in cluster.pools.items()}
    pools: dict[str, list[str]] = {name: [] for name in cluster.pools}
    drift, others = [], {}
    for node in nodes:
        if pool := membership.pool_of(node):
            pools[pool.name].append(node.name)
            found = diagnose(cluster, pool, labels[pool.name], node)
            drift += [Drift(node.name, pool.name, difference) for difference in found]
        else:
            others[node.name] = node

    live = {node.name for node in nodes}
    recognised = len(live) - len(others)
    aliases = {host_key(name): name for name in others}
    for name, pool in membership.named.items():
        if name not in live:
            # A node under another spelling is one mistake, not a missing node and a stray one.
            if alias := aliases.pop(host_key(name), None):
                del others[alias]
            difference = missing(alias=alias, seen=len(live), recognised=recognised)
            drift.append(Drift(name, pool.name, difference))
    drift += [Drift(n.name, None, membership.in_no_pool(n)) for n in others.values() if n.gpus]
    return Comparison(sorted(drift, key=lambda found: natural_order(found.node)), pools)
